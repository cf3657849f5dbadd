package jvmpulse.harness;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/** Overloads that call each other, and names above U+FFFF. Each line of input asks for a round. */
public final class Overloads {
    private static final String SCRIPT_X = "\ud835\udcb3";

    private Overloads() {}

    static void connect() throws InterruptedException {
        Thread.sleep(20);
        connect(7L);
    }

    static void connect(long timeout) {}

    static void connect(int port, String host) {}

    static void connect(int port, String[] hosts) {}

    static void rest\ud835\udcb3(String why) throws InterruptedException {
        Thread.sleep(20);
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        Thread.currentThread().setName("thread-" + SCRIPT_X);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        System.out.println("ready");
        for (int round = 1; in.readLine() != null; round++) {
            for (int i = 0; i < 10; i++) {
                connect();
                connect(80, "db");
                connect(81, "db");
                connect(82, new String[0]);
                rest\ud835\udcb3(SCRIPT_X);
            }
            System.out.println("done " + round + ".");
        }
    }
}

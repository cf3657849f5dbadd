package jvmpulse.harness;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.locks.LockSupport;

/**
 * Calls work() 1,000 times at the start and for each line of input. Then it ends by "return",
 * "exit" or "halt"; with "linger", a shutdown hook keeps it from ever ending.
 */
public final class Rounds {
    private static int calls;

    private Rounds() {}

    static void work() {
        calls++;
    }

    private static void linger() {
        while (true) {
            LockSupport.park();
        }
    }

    public static void main(String[] args) throws IOException {
        if (args[0].equals("linger")) {
            Runtime.getRuntime().addShutdownHook(new Thread(Rounds::linger));
        }
        BufferedReader input =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        do {
            for (int i = 0; i < 1000; i++) {
                work();
            }
            System.out.println("calls=" + calls);
        } while (input.readLine() != null);
        if (args[0].equals("exit")) {
            System.exit(0);
        } else if (args[0].equals("halt")) {
            Runtime.getRuntime().halt(0);
        }
    }
}

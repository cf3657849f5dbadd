package jvmpulse.harness;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.Future;

/** Holds one thread in each state, and prints the nanoseconds that each spent there. */
public final class WallStates {
    private static final long MILLIS = 4000;
    private static final Object HELD = new Object();
    private static final Object SIGNAL = new Object();
    private static final Map<String, Future<Long>> STAYS = new LinkedHashMap<>();
    private static volatile boolean over;
    private static volatile long sink = 1;

    private interface Stay {
        void run() throws Exception;
    }

    private WallStates() {}

    public static void main(String[] args) throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (ServerSocket server = new ServerSocket(0, 1, loopback);
             Socket writer = new Socket(loopback, server.getLocalPort());
             Socket reader = server.accept()) {
            synchronized (HELD) {
                measure("sleeping", WallStates::sleeping);
                measure("waiting", WallStates::waiting);
                measure("blocked", WallStates::blocked);
                measure("reading", () -> reading(reader));
                measure("running", WallStates::running);
                Thread.sleep(MILLIS);
            }
            synchronized (SIGNAL) {
                over = true;
                SIGNAL.notifyAll();
            }
            writer.getOutputStream().write(1);
            for (Map.Entry<String, Future<Long>> stay : STAYS.entrySet()) {
                System.out.println(stay.getKey() + "=" + stay.getValue().get());
            }
        }
    }

    private static void measure(String name, Stay stay) {
        STAYS.put(name, Tasks.start(name, () -> nanosIn(stay)));
    }

    private static long nanosIn(Stay stay) throws Exception {
        long start = System.nanoTime();
        stay.run();
        return System.nanoTime() - start;
    }

    private static void sleeping() throws InterruptedException {
        Thread.sleep(MILLIS);
    }

    private static void waiting() throws InterruptedException {
        synchronized (SIGNAL) {
            while (!over) {
                SIGNAL.wait();
            }
        }
    }

    private static void blocked() {
        synchronized (HELD) {
            sink = 1;
        }
    }

    private static void reading(Socket socket) throws IOException {
        sink = socket.getInputStream().read();
    }

    private static void running() {
        while (!over) {
            sink = CpuShares.scramble(sink);
        }
    }
}

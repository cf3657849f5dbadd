package jvmpulse.harness;

import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;

/** Leaves threads asleep in accept, select and a JNI poll while a connect times out. */
public final class Sleepers {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final AtomicInteger WAKINGS = new AtomicInteger();
    private static final List<Thread> SLEEPERS = new ArrayList<>();
    private static final List<Socket> QUEUED = new ArrayList<>();

    private Sleepers() {}

    public static void main(String[] args) throws Exception {
        System.loadLibrary("harness");
        ServerSocket unvisited = new ServerSocket(0, 1, LOOPBACK);
        Selector selector = Selector.open();
        sleepIn("accept", unvisited::accept);
        sleepIn("select", selector::select);
        sleepIn("poll", Sleepers::pollForever);
        long cpuAsleep = awaitSleep();
        WAKINGS.set(0);

        System.out.println("connectMillis=" + timeOutOnFullBacklog());
        System.out.println("wakings=" + WAKINGS);
        System.out.println("sleepersCpuNanos=" + (sleepersCpu() - cpuAsleep));
    }

    private static native int pollForever();

    private static void sleepIn(String name, Callable<?> call) {
        Thread thread = new Thread(() -> {
            while (true) {
                try {
                    call.call();
                } catch (Exception failure) {
                    failure.printStackTrace();
                }
                WAKINGS.incrementAndGet();
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        SLEEPERS.add(thread);
    }

    /** Gives up after a while, so that sleepers that are never left alone show as woken. */
    private static long awaitSleep() throws InterruptedException {
        long cpu = sleepersCpu();
        for (int tries = 0; tries < 20; tries++) {
            long before = cpu;
            Thread.sleep(500);
            cpu = sleepersCpu();
            if (cpu == before) {
                break;
            }
        }
        return cpu;
    }

    @SuppressWarnings("deprecation")
    private static long sleepersCpu() {
        return SLEEPERS.stream()
            .mapToLong(
                thread -> ManagementFactory.getThreadMXBean().getThreadCpuTime(thread.getId()))
            .sum();
    }

    private static long timeOutOnFullBacklog() throws Exception {
        try (ServerSocket deaf = new ServerSocket(0, 1, LOOPBACK)) {
            while (QUEUED.size() < 100) {
                Socket client = new Socket();
                QUEUED.add(client);
                long start = System.nanoTime();
                try {
                    client.connect(deaf.getLocalSocketAddress(), 1000);
                } catch (SocketTimeoutException expected) {
                    return (System.nanoTime() - start) / 1_000_000;
                }
            }
        }
        throw new AssertionError("the backlog never filled");
    }
}

package jvmpulse.harness;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.Arrays;
import java.util.concurrent.Future;

/**
 * Argument: seconds. Takes turns at a full collection and a sleep of the same length. Beside it are
 * a thread that computes, which each pause stops, and three that wait throughout, which none does.
 * Prints the nanoseconds of each activity, and of the pauses as the JVM counts them. With
 * -Ddumps=true, a thread dump that searches the heap for locks takes the collection's place.
 */
public final class Pauses {
    private static final Object[] KEPT = new Object[1_500_000];
    private static final Object HELD = new Object();
    private static volatile boolean over;
    private static volatile long sink = 1;

    private Pauses() {}

    public static void main(String[] args) throws Exception {
        Arrays.setAll(KEPT, unused -> new int[4]);
        startVirtualThreads();
        ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        System.gc(); // So that none comes while the three threads are on their way to their waits.
        synchronized (HELD) {
            Tasks.start("sleeper", () -> nap(Long.MAX_VALUE));
            Tasks.start("listener", socket::accept);
            Tasks.start("blocked", Pauses::enter);
            Thread.sleep(1000);
            takeTurns(System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000L);
        }
    }

    /** From JDK 24 that starts one more thread that waits for work inside the JVM. */
    private static void startVirtualThreads() throws ReflectiveOperationException {
        for (Method method : Thread.class.getMethods()) {
            if (method.getName().equals("startVirtualThread")) {
                method.invoke(null, (Runnable) Thread::yield);
            }
        }
    }

    private static void takeTurns(long end) throws Exception {
        long pausedBefore = pausedNanos();
        Future<Long> computed = Tasks.start("computer", Pauses::compute);
        while (sink == 1) {
            Thread.sleep(1); // Or the first pause would stop it before it computes.
        }
        long collected = 0;
        long napped = 0;
        while (System.nanoTime() < end) {
            long nanos = collect();
            collected += nanos;
            napped += nap(nanos);
        }
        over = true;
        System.out.println("compute=" + computed.get());
        System.out.println("collect=" + collected + "\nnap=" + napped);
        System.out.println("paused=" + (pausedNanos() - pausedBefore));
    }

    private static long pausedNanos() {
        return 1_000_000
            * ManagementFactory.getGarbageCollectorMXBeans()
                  .stream()
                  .mapToLong(GarbageCollectorMXBean::getCollectionTime)
                  .sum();
    }

    private static long collect() {
        long start = System.nanoTime();
        if (Boolean.getBoolean("dumps")) {
            ManagementFactory.getThreadMXBean().dumpAllThreads(false, true);
        } else {
            System.gc();
        }
        return System.nanoTime() - start;
    }

    private static long nap(long nanos) throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(nanos / 1_000_000);
        return System.nanoTime() - start;
    }

    private static long compute() {
        long start = System.nanoTime();
        while (!over) {
            sink = sink * 31 + 1;
        }
        return System.nanoTime() - start;
    }

    private static Void enter() {
        synchronized (HELD) {
            return null;
        }
    }
}

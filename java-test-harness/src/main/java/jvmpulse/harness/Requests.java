package jvmpulse.harness;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Arguments: seconds, and "gc" for a third of the time in full collections. Serves requests of
 * about 100 ms, each on a new thread. Prints the nanoseconds of each step, and the bytes allocated.
 */
public final class Requests {
    private static final int CLIENTS = 12;
    private static final Object MONITOR = new Object();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final Object[] KEPT = new Object[300_000];
    private static final Map<String, Long> SUMS = new ConcurrentHashMap<>();
    private static volatile Object sink;

    private Requests() {}

    public static void main(String[] args) throws Exception {
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000L;
        Arrays.setAll(KEPT, unused -> new int[4]);
        List<Future<?>> clients = new ArrayList<>();
        for (int i = 0; i < CLIENTS; i++) {
            clients.add(Tasks.start("client-" + i, () -> ask(end)));
        }
        while (args[1].equals("gc") && System.nanoTime() < end) {
            long start = System.nanoTime();
            System.gc();
            Thread.sleep(2 * (System.nanoTime() - start) / 1_000_000);
        }
        for (Future<?> client : clients) {
            client.get();
        }
        SUMS.forEach((step, sum) -> System.out.println(step + "=" + sum));
    }

    private static Void ask(long end) throws Exception {
        while (System.nanoTime() < end) {
            Tasks.start("request", Requests::serve).get();
        }
        return null;
    }

    private static Void serve() throws Exception {
        add("enterMonitor", enterMonitor());
        add("takeLock", takeLock());
        add("allocate", allocate());
        add("rest", rest());
        return null;
    }

    private static void add(String step, long amount) {
        SUMS.merge(step, amount, Long::sum);
    }

    /** The turn at a lock is in a method of its own, which is no part of the wait. */
    private static long enterMonitor() throws InterruptedException {
        long start = System.nanoTime();
        synchronized (MONITOR) {
            long waited = System.nanoTime() - start;
            hold();
            return waited;
        }
    }

    private static long takeLock() throws InterruptedException {
        long start = System.nanoTime();
        LOCK.lock();
        try {
            long waited = System.nanoTime() - start;
            hold();
            return waited;
        } finally {
            LOCK.unlock();
        }
    }

    /** Now and then a long turn makes a queue at either lock. */
    private static void hold() throws InterruptedException {
        Thread.sleep(ThreadLocalRandom.current().nextInt(8) == 0 ? 40 : 1);
    }

    private static long allocate() {
        for (int i = 0; i < 4000; i++) {
            sink = new byte[1008];
        }
        return 4000 * 1024;
    }

    private static long rest() throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(ThreadLocalRandom.current().nextInt(60));
        return System.nanoTime() - start;
    }
}

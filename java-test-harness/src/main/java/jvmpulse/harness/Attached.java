package jvmpulse.harness;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Starts its threads, then obeys lines on stdin and answers each with "done N". So whatever is
 * attached in between meets threads and classes that exist already.
 */
public final class Attached {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final BlockingQueue<String> ORDERS = new LinkedBlockingQueue<>();
    private static final ReentrantLock LOCK = new ReentrantLock();
    static volatile Object sink;

    private Attached() {}

    public static void main(String[] args) throws Exception {
        startDaemon("old-worker", Attached::obey);
        startDaemon("old-sleeper", Attached::sleepForever);
        if (args.length > 0) {
            startDaemon("churn", Attached::churn);
        }
        first();
        second();
        System.out.println("ready");
        BufferedReader in =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            ORDERS.put(line);
        }
    }

    private interface Job {
        void run() throws InterruptedException;
    }

    private static Thread startDaemon(String name, Job job) {
        Runnable body = () -> {
            try {
                job.run();
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        };
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    private static void obey() throws InterruptedException {
        for (int done = 1;; done++) {
            if (ORDERS.take().equals("work")) {
                Thread.currentThread().setName("renamed");
                spin();
                allocate();
                waitForLock();
                sink = new IllegalStateException();
                Thread.getAllStackTraces();
            }
            for (int i = 0; i < 100; i++) {
                first();
                second();
            }
            System.out.println("done " + done + ".");
        }
    }

    private static long cpuNanos() {
        return THREADS.getCurrentThreadCpuTime();
    }

    private static void spin() {
        long start = cpuNanos();
        long value = 1;
        while (cpuNanos() - start < 400_000_000L) {
            for (int i = 0; i < 1_000_000; i++) {
                value = value * 31 + i;
            }
        }
        sink = value;
        System.out.println("spinNanos=" + (cpuNanos() - start));
    }

    private static void allocate() {
        for (int i = 0; i < 100_000; i++) {
            sink = new byte[1024];
        }
    }

    private static void waitForLock() throws InterruptedException {
        Thread holder = startDaemon("holder", Attached::holdUntilWaitedFor);
        while (!LOCK.isLocked()) {
            Thread.sleep(1);
        }
        LOCK.lock();
        LOCK.unlock();
        holder.join();
    }

    private static void holdUntilWaitedFor() throws InterruptedException {
        LOCK.lock();
        while (!LOCK.hasQueuedThreads()) {
            Thread.sleep(1);
        }
        Thread.sleep(200);
        LOCK.unlock();
    }

    private static void sleepForever() throws InterruptedException {
        Thread.sleep(Long.MAX_VALUE);
    }

    /** Keeps threads ending at every moment. */
    private static void churn() throws InterruptedException {
        while (true) {
            Thread last = null;
            for (int i = 0; i < 20; i++) {
                last = startDaemon("brief", () -> Thread.sleep(2));
            }
            last.join();
        }
    }

    static void first() {
        sink = ORDERS;
    }

    static void second() {
        sink = LOCK;
    }
}

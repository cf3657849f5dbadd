package jvmpulse.harness.engines;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Usage: Pool THREADS TASKS. The threads take turns at tasks of 300 µs, so each uses only a
 * few kernel ticks' worth of CPU in its life. Prints the tasks' CPU time in nanoseconds, exactly
 * and by the ticks that met them.
 */
public final class Pool {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final long TASK_NANOS = 300_000;
    private static final AtomicLong USED = new AtomicLong();
    private static final AtomicLong TICKED = new AtomicLong();
    private static volatile long sink = 1;

    private Pool() {}

    public static void main(String[] args) throws Exception {
        int threads = Integer.parseInt(args[0]);
        ThreadPoolExecutor pool =
            new ThreadPoolExecutor(threads, threads, 0, TimeUnit.DAYS, new LinkedBlockingQueue<>());
        pool.prestartAllCoreThreads();
        for (int left = Integer.parseInt(args[1]); left > 0; left--) {
            pool.submit(Pool::measureTask).get();
        }
        pool.shutdown();
        System.out.println("task=" + USED);
        System.out.println("ticked=" + TICKED);
    }

    private static void measureTask() {
        long before = Natives.tickNanos();
        USED.addAndGet(task());
        TICKED.addAndGet(Natives.tickNanos() - before);
    }

    private static long task() {
        long start = THREADS.getCurrentThreadCpuTime();
        long used;
        do {
            long state = sink;
            for (int i = 0; i < 10_000; i++) {
                state = state * 6364136223846793005L + (state >>> 29);
            }
            sink = state;
            used = THREADS.getCurrentThreadCpuTime() - start;
        } while (used < TASK_NANOS);
        return used;
    }
}

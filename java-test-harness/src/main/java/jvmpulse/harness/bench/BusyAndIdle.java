package jvmpulse.harness.bench;

import java.util.concurrent.locks.LockSupport;

/**
 * One busy thread 60 frames deep, beside as many parked ones as the first argument says. The second
 * is the seconds to measure for. Prints the gaps that the busy thread saw between its readings of
 * the clock, and the CPU time of all other threads.
 */
public final class BusyAndIdle {
    private static final int BUSY_DEPTH = 60;
    private static final int IDLE_DEPTH = 10;
    /** A reading takes some tens of nanoseconds. */
    private static final long LEAST_GAP_NANOS = 500;
    /** In a longer gap the thread had no core: whoever had it is counted, or is not this JVM. */
    private static final long MOST_GAP_NANOS = 1_000_000;
    private static final long WINDOW_MILLIS = 10_000;
    private static final long LEAST_WARM_UP_MILLIS = 3_000;
    private static final long FLUSH_MILLIS = 500;

    private BusyAndIdle() {}

    private static native long cpuNanos(boolean ofProcess);

    public static void main(String[] args) {
        System.loadLibrary("harness");
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            Thread idle = new Idle(i);
            idle.setDaemon(true);
            idle.start();
        }
        descend(BUSY_DEPTH - 3, Long.parseLong(args[1]) * 1000);
    }

    private static void descend(int frames, long millis) {
        if (frames > 1) {
            descend(frames - 1, millis);
        } else {
            measure(millis);
        }
    }

    /** Begins just after a window has left, so that the measurement holds whole windows. */
    private static void measure(long millis) {
        long earliest = System.currentTimeMillis() + LEAST_WARM_UP_MILLIS;
        long start = (earliest / WINDOW_MILLIS + 1) * WINDOW_MILLIS + FLUSH_MILLIS;
        while (System.currentTimeMillis() < start) {
            gapsDuring(1);
        }
        long others = cpuNanos(true) - cpuNanos(false);
        long gaps = 0;
        while (System.currentTimeMillis() < start + millis) {
            gaps += gapsDuring(10);
        }
        others = cpuNanos(true) - cpuNanos(false) - others;
        System.out.println("startMillis=" + start);
        System.out.println("measuredMillis=" + millis);
        System.out.println("gapNanos=" + gaps);
        System.out.println("otherThreadsNanos=" + others);
    }

    private static long gapsDuring(long millis) {
        long last = System.nanoTime();
        long end = last + millis * 1_000_000;
        long gaps = 0;
        while (last < end) {
            long now = System.nanoTime();
            if (now - last >= LEAST_GAP_NANOS) {
                gaps += Math.min(now - last, MOST_GAP_NANOS);
            }
            last = now;
        }
        return gaps;
    }

    private static final class Idle extends Thread {
        Idle(int number) {
            super("idle-" + number);
        }

        @Override
        public void run() {
            park(IDLE_DEPTH);
        }

        private static void park(int frames) {
            if (frames > 1) {
                park(frames - 1);
            }
            while (true) {
                LockSupport.park();
            }
        }
    }
}

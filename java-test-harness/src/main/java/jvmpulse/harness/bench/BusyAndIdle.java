package jvmpulse.harness.bench;

import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;

/**
 * One busy thread 60 frames deep, beside as many parked ones as the first argument says. The second
 * is the seconds to measure for. Prints the gaps that the busy thread saw between its readings of
 * the clock, and the CPU time of all other threads.
 */
public final class BusyAndIdle {
    private static final int BUSY_DEPTH = 60;
    private static final int IDLE_DEPTH = 10;
    /** An interrupt or a signal takes longer than this. */
    private static final long LEAST_GAP_NANOS = 2_000;
    /** In a longer gap the thread had no core: whoever had it is counted, or is not this JVM. */
    private static final long MOST_GAP_NANOS = 1_000_000;
    private static final long SPIN_NANOS = 1_000_000;
    private static final long WINDOW_MILLIS = 10_000;
    private static final long LEAST_WARM_UP_MILLIS = 3_000;
    private static final long FLUSH_MILLIS = 500;
    private static final int GAPS_PER_SLICE = 128;
    private static final int[] GAPS = new int[1 << 18];

    private static int gapCount;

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
            gapCount = 0;
            spin();
        }
        long others = cpuNanos(true) - cpuNanos(false);
        gapCount = 0;
        while (System.currentTimeMillis() < start + millis) {
            spin();
        }
        others = cpuNanos(true) - cpuNanos(false) - others;
        long gaps = 0;
        for (int i = 0; i < gapCount; i++) {
            gaps += GAPS[i];
        }
        System.out.println("startMillis=" + start);
        System.out.println("measuredMillis=" + millis);
        System.out.println("otherThreadsNanos=" + others);
        System.out.println("gapNanos=" + gaps);
        System.out.println("gapCount=" + gapCount);
        System.out.println("usualGapNanos=" + usualGap());
    }

    private static void spin() {
        long last = System.nanoTime();
        for (long end = last + SPIN_NANOS; last < end;) {
            long now = System.nanoTime();
            if (now - last >= LEAST_GAP_NANOS) {
                GAPS[gapCount++] = (int) Math.min(now - last, MOST_GAP_NANOS);
            }
            last = now;
        }
    }

    /** What the machine's own interrupts took: the mean of each slice's lower quartile. */
    private static long usualGap() {
        int slices = gapCount / GAPS_PER_SLICE;
        long sum = 0;
        for (int from = 0; from < slices * GAPS_PER_SLICE; from += GAPS_PER_SLICE) {
            Arrays.sort(GAPS, from, from + GAPS_PER_SLICE);
            sum += GAPS[from + GAPS_PER_SLICE / 4];
        }
        return sum / Math.max(slices, 1);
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

package jvmpulse.harness;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Spends nearly all its time in a loop that is inlined into a method that boxes the result, as a
 * function is in the code that Spark generates. C2 notes the boxing as the position of the loop.
 */
public final class Boxed {
    private static volatile Long kept;

    private Boxed() {}

    public static void main(String[] args) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        while (threads.getCurrentThreadCpuTime() < 1_500_000_000L) {
            for (int i = 0; i < 1_000; i++) {
                row(i);
            }
        }
    }

    private static void row(long seed) {
        kept = scramble(seed);
    }

    private static long scramble(long seed) {
        long state = seed | 1;
        for (int i = 0; i < 4_000; i++) {
            state ^= state << 13;
            state ^= state >>> 7;
            state ^= state << 17;
        }
        return state;
    }
}

package jvmpulse.harness;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Spends its time in a method that the compiler inlines, and prints the lines that matter. */
public final class Inlined {
    private static volatile long sink = 1;

    private Inlined() {}

    public static void main(String[] args) {
        System.out.println("divisionLine=" + lineOfFailure(0));
        System.out.println("callLine=" + lineOfFailure(1));
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        while (threads.getCurrentThreadCpuTime() < 1_500_000_000L) {
            sink = outer(sink | 3);
        }
    }

    private static int lineOfFailure(int depth) {
        try {
            outer(0);
            throw new AssertionError("no division by zero");
        } catch (ArithmeticException e) {
            return e.getStackTrace()[depth].getLineNumber();
        }
    }

    private static long outer(long divisor) {
        long value = Long.MAX_VALUE;
        for (int i = 0; i < 20_000; i++) {
            value = divide(value, divisor);
        }
        return value;
    }

    private static long divide(long value, long divisor) {
        return ~(~(~(value / divisor) / divisor) / divisor) / divisor;
    }
}

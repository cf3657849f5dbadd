package jvmpulse.harness;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Spends its time in methods that the compiler inlines, one of which calls into the JVM's runtime,
 * and prints the lines that matter.
 */
public final class Inlined {
    private static volatile long sink = 1;
    private static volatile Object kept;

    private Inlined() {}

    public static void main(String[] args) {
        System.out.println("divisionLine=" + lineOfFailure(0));
        System.out.println("callLine=" + lineOfFailure(1));
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        while (threads.getCurrentThreadCpuTime() < 1_500_000_000L) {
            sink = outer(sink | 3);
        }
        try {
            callRuntime(-1);
        } catch (NegativeArraySizeException e) {
            System.out.println("allocationLine=" + e.getStackTrace()[0].getLineNumber());
            System.out.println("allocatorLine=" + e.getStackTrace()[1].getLineNumber());
        }
        while (threads.getCurrentThreadCpuTime() < 2_500_000_000L) {
            callRuntime(2);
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

    private static void callRuntime(int size) {
        for (int i = 0; i < 2_000; i++) {
            kept = allocate(size);
        }
    }

    /** No compiler allocates an array of several unknown dimensions by itself. */
    private static Object allocate(int size) {
        return new byte[size][size][size];
    }

    /** An interrupt lands just after a slow instruction, so a quick one comes last. */
    private static long divide(long value, long d) {
        return ~(value / d / d / d / d / d / d / d / d / d / d / d / d / d / d / d / d);
    }
}

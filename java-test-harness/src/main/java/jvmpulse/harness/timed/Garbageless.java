package jvmpulse.harness.timed;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Measures what the given number of calls allocate. Half of them throw. */
public final class Garbageless {
    private static final RuntimeException FAILURE = new IllegalStateException();
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

    private Garbageless() {}

    static void timed(int number) {
        if (number % 2 == 1) {
            throw FAILURE;
        }
    }

    private static long bytesFor(int calls) {
        long thread = Thread.currentThread().getId();
        long before = THREADS.getThreadAllocatedBytes(thread);
        for (int i = 0; i < calls; i++) {
            try {
                timed(i);
            } catch (IllegalStateException expected) {
                continue;
            }
        }
        return THREADS.getThreadAllocatedBytes(thread) - before;
    }

    public static void main(String[] args) {
        // Left for later, this constant would be allocated when the JIT compiles the class.
        System.out.print("allocated=");
        bytesFor(2);
        long withoutCalls = bytesFor(0);
        long withCalls = bytesFor(Integer.parseInt(args[0]));
        System.out.println(withCalls - withoutCalls);
    }
}

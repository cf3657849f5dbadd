package jvmpulse.harness;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Allocates at three sites, and prints the bytes that the JVM counted for each. */
public final class Allocations {
    /** At one sample in 512 KiB that is 4,096 samples, so 10% is over six standard deviations. */
    private static final long BYTES_PER_SITE = 2L << 30;
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    /** Storing each object keeps the compiler from removing its allocation. */
    static Object sink;

    private static final class Order { long id, customer, item, quantity, price, tax; }

    private Allocations() {}

    public static void main(String[] args) {
        System.out.println("smallArrays=" + measure(Allocations::smallArrays));
        System.out.println("largeArrays=" + measure(Allocations::largeArrays));
        System.out.println("objects=" + measure(Allocations::objects));
    }

    @SuppressWarnings("deprecation") // Thread.getId's successor needs JDK 19.
    private static long measure(Runnable site) {
        long thread = Thread.currentThread().getId();
        long start = THREADS.getThreadAllocatedBytes(thread);
        long allocated;
        do {
            site.run();
            allocated = THREADS.getThreadAllocatedBytes(thread) - start;
        } while (allocated < BYTES_PER_SITE);
        return allocated;
    }

    private static void smallArrays() {
        for (int i = 0; i < 10_000; i++) {
            sink = new byte[1024];
        }
    }

    private static void largeArrays() {
        for (int i = 0; i < 40; i++) {
            sink = new long[32 * 1024];
        }
    }

    private static void objects() {
        for (int i = 0; i < 100_000; i++) {
            sink = new Order();
        }
    }
}

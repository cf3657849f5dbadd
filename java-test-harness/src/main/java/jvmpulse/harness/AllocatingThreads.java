package jvmpulse.harness;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Allocates in brief threads and in main, and prints the bytes that the JVM counted for each. */
public final class AllocatingThreads {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    static Object sink;

    private AllocatingThreads() {}

    public static void main(String[] args) throws Exception {
        long brief = 0;
        long main = 0;
        for (int i = 0; i < 50; i++) {
            brief += Tasks.start("brief-" + i, () -> allocate(2_000)).get();
            main = allocate(6_000);
            Thread.sleep(10);
        }
        System.out.println("brief=" + brief);
        System.out.println("main=" + main);
    }

    /** Returns all that the thread has ever allocated. */
    @SuppressWarnings("deprecation") // Thread.getId's successor needs JDK 19.
    private static long allocate(int arrays) {
        for (int i = 0; i < arrays; i++) {
            sink = new byte[1024];
        }
        return THREADS.getThreadAllocatedBytes(Thread.currentThread().getId());
    }
}

package jvmpulse.harness;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.Future;

/**
 * Keeps the thread "surge" allocating at the end of a deep stack, which is dear to sample, until a
 * line comes on stdin. Prints what the JVM counted for that thread, and idles until stdin ends.
 */
public final class Surge {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final int DEPTH = 900;
    private static volatile boolean passed;
    static Object sink;

    private Surge() {}

    public static void main(String[] args) throws Exception {
        Future<?> surge = Tasks.start("surge", Surge::measure);
        System.in.read();
        passed = true;
        surge.get();
        while (System.in.read() >= 0) {
            sink = null;
        }
    }

    @SuppressWarnings("deprecation") // Thread.getId's successor needs JDK 19.
    private static Void measure() {
        long start = System.nanoTime();
        descend(DEPTH);
        long allocated = THREADS.getThreadAllocatedBytes(Thread.currentThread().getId());
        System.out.println("cpu=" + THREADS.getCurrentThreadCpuTime() + "\nalloc=" + allocated
            + "\nwall=" + (System.nanoTime() - start));
        return null;
    }

    private static void descend(int frames) {
        if (frames > 0) {
            descend(frames - 1);
        }
        while (!passed) {
            sink = new byte[1024];
        }
    }
}

package jvmpulse.harness;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Arguments: "monitor" or "reentrant", and the turns that each of four threads takes at one short
 * critical section. Prints the nanoseconds that the JVM counted them blocked or parked.
 */
public final class HotLock {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final Object MONITOR = new Object();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static long state = 1;

    private HotLock() {}

    public static void main(String[] args) throws Exception {
        THREADS.setThreadContentionMonitoringEnabled(true);
        boolean monitor = args[0].equals("monitor");
        int turns = Integer.parseInt(args[1]);
        long start = System.nanoTime();
        List<Future<Long>> waits = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            waits.add(Tasks.start("contender-" + i, () -> contend(monitor, turns)));
        }
        long waited = 0;
        for (Future<Long> wait : waits) {
            waited += wait.get();
        }
        System.out.println("workNanos=" + (System.nanoTime() - start));
        System.out.println("waited=" + waited);
    }

    @SuppressWarnings("deprecation") // Thread.getId's successor needs JDK 19.
    private static long contend(boolean monitor, int turns) {
        for (int i = 0; i < turns; i++) {
            if (monitor) {
                underMonitor();
            } else {
                underLock();
            }
        }
        long id = Thread.currentThread().getId();
        return 1_000_000
            * (monitor ? THREADS.getThreadInfo(id).getBlockedTime()
                       : THREADS.getThreadInfo(id).getWaitedTime());
    }

    private static void underMonitor() {
        synchronized (MONITOR) {
            work();
        }
    }

    private static void underLock() {
        LOCK.lock();
        try {
            work();
        } finally {
            LOCK.unlock();
        }
    }

    static void work() {
        for (int i = 0; i < 100; i++) {
            state ^= state << 13;
            state ^= state >>> 7;
        }
    }
}

package jvmpulse.harness;

import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Makes threads wait for a monitor and for a ReentrantLock, beside an idle pool, and prints the
 * nanoseconds waited for each.
 */
public final class LockWaits {
    private static final int ROUNDS = 2;
    private static final Ledger LEDGER = new Ledger();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static volatile Object firstAllocation;

    private static final class Ledger {}

    private LockWaits() {}

    public static void main(String[] args) throws Exception {
        ExecutorService idlePool = Executors.newCachedThreadPool(work -> new Thread(work, "idle"));
        idlePool.submit(() -> {}).get();
        long onMonitor = 0;
        long onLock = 0;
        for (int i = 0; i < ROUNDS; i++) {
            Future<Long> wait;
            synchronized (LEDGER) {
                wait = keepWaiting(LockWaits::enterMonitor, 1500);
            }
            onMonitor += wait.get();

            LOCK.lock();
            wait = keepWaiting(LockWaits::takeLock, 750);
            LOCK.unlock();
            onLock += wait.get();
        }
        // Ends the idle thread's park, so that a profiler that counts it would report it.
        idlePool.submit(() -> {}).get();
        idlePool.shutdown();
        System.out.println("enterMonitor=" + onMonitor);
        System.out.println("takeLock=" + onLock);
    }

    private static Future<Long> keepWaiting(Callable<Long> contender, long millis)
        throws InterruptedException {
        Future<Long> wait = Tasks.start("contender", contender);
        Thread.sleep(millis);
        return wait;
    }

    private static long enterMonitor() {
        long start = System.nanoTime();
        synchronized (LEDGER) {
            return System.nanoTime() - start;
        }
    }

    private static long takeLock() {
        // A thread's first allocation can be slow, and that time is no wait for the lock.
        // Without this one, the first would be the thread's node in the lock's queue.
        firstAllocation = new Object();
        long start = System.nanoTime();
        LOCK.lock();
        try {
            return System.nanoTime() - start;
        } finally {
            LOCK.unlock();
        }
    }
}

package jvmpulse.harness;

import java.util.BitSet;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Uses what the agent sets up while the JVM starts: timed methods, the wrappers of park and
 * setName, and the Finalizer, which is older than any JVMTI event.
 */
public final class FromArchive {
    private static final int CALLS = 1000;
    private static final long MILLIS = 300;
    private static final CountDownLatch FINALIZED = new CountDownLatch(1);

    private FromArchive() {}

    private static final class Late {
        static int called(int number) {
            return new BitSet().previousClearBit(number);
        }
    }

    private static final class Litter {
        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() throws InterruptedException {
            Thread.sleep(MILLIS);
            FINALIZED.countDown();
        }
    }

    private static long takeLock(ReentrantLock lock) {
        Thread.currentThread().setName("renamed");
        long start = System.nanoTime();
        lock.lock();
        return System.nanoTime() - start;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < CALLS; i++) {
            Late.called(i);
        }
        System.out.println("calls=" + CALLS);

        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        Future<Long> waited = Tasks.start("unnamed", () -> takeLock(lock));
        while (!lock.hasQueuedThreads()) {
            Thread.sleep(1);
        }
        new Litter();
        while (FINALIZED.getCount() > 0) {
            System.gc();
            Thread.sleep(MILLIS);
        }
        lock.unlock();
        System.out.println("waitedNanos=" + waited.get());
    }
}

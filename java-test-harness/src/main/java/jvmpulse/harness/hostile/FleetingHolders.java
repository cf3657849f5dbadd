package jvmpulse.harness.hostile;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Holders and locks that are gone moments after they were seen: threads that end as they let go of
 * a new monitor, or while they still have a lock, and deadlocks that an interrupt breaks.
 */
final class FleetingHolders implements Hazard {
    private static final int THREADS = 4;

    private final AtomicInteger finished = new AtomicInteger();

    private interface Work {
        void run() throws InterruptedException;
    }

    @Override
    public void round(Random random) throws Exception {
        finished.set(0);
        Object monitor = new Object();
        Lock abandoned = new ReentrantLock();
        Lock[] cycle = {new ReentrantLock(), new ReentrantLock()};
        CountDownLatch held = new CountDownLatch(cycle.length);
        long nanos = random.nextInt(3_000_000);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            threads.add(start(() -> spinIn(monitor, nanos)));
            threads.add(start(() -> abandoned.tryLock(nanos, TimeUnit.NANOSECONDS)));
        }
        for (int i = 0; i < cycle.length; i++) {
            int own = i;
            threads.add(start(() -> {
                cycle[own].lock();
                held.countDown();
                held.await();
                cycle[1 - own].lockInterruptibly();
            }));
        }
        Thread.sleep(random.nextInt(20));
        for (Thread thread : threads) {
            thread.interrupt();
            thread.join();
        }
        Hazard.require(finished.get() == threads.size(), "every thread finished");
        // On JDK 21 each thread that starts holds up the virtual threads of the other hazards.
        Thread.sleep(random.nextInt(400));
    }

    private static void spinIn(Object monitor, long nanos) {
        synchronized (monitor) {
            long end = System.nanoTime() + nanos;
            while (System.nanoTime() < end) {
                continue;
            }
        }
    }

    private Thread start(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (InterruptedException expected) {
                Thread.currentThread().interrupt();
            }
            finished.incrementAndGet();
        }, "fleeting");
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}

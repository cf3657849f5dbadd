package jvmpulse.harness;

import java.util.concurrent.locks.ReentrantLock;

/**
 * Arguments: a number of virtual threads, and the turns that each takes at one short lock. They
 * begin when all of them wait for it.
 */
public final class VirtualQueue {
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static long taken;

    private VirtualQueue() {}

    public static void main(String[] args) throws InterruptedException {
        Thread[] waiters = new Thread[Integer.parseInt(args[0])];
        int turns = Integer.parseInt(args[1]);
        long start = System.nanoTime();
        LOCK.lock();
        for (int i = 0; i < waiters.length; i++) {
            waiters[i] = Thread.startVirtualThread(() -> takeTurns(turns));
        }
        for (Thread waiter : waiters) {
            while (waiter.getState() != Thread.State.WAITING) {
                Thread.sleep(1);
            }
        }
        LOCK.unlock();
        for (Thread waiter : waiters) {
            waiter.join();
        }
        System.out.println("workNanos=" + (System.nanoTime() - start));
        System.out.println("taken=" + taken);
    }

    private static void takeTurns(int turns) {
        for (int i = 0; i < turns; i++) {
            LOCK.lock();
            try {
                taken++;
                HotLock.work();
            } finally {
                LOCK.unlock();
            }
        }
    }
}

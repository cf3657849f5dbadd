package jvmpulse.harness;

import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Looks like a deadlock for a second, given one carrier: a virtual thread in the cycle has been
 * interrupted, but cannot leave its park while another one keeps the carrier.
 */
public final class InterruptedWaiter {
    private static final ReentrantLock FIRST = new ReentrantLock();
    private static final ReentrantLock SECOND = new ReentrantLock();

    /** A thread is pinned on every JDK while it initialises a class. */
    private static final class Pinned {
        static {
            LockSupport.parkNanos(1_000_000_000);
        }
    }

    private InterruptedWaiter() {}

    public static void main(String[] args) throws InterruptedException {
        SECOND.lock();
        Thread waiter = Thread.startVirtualThread(InterruptedWaiter::takeBoth);
        awaitState(waiter, Thread.State.WAITING);
        awaitState(Thread.startVirtualThread(Pinned::new), Thread.State.TIMED_WAITING);
        waiter.interrupt();
        long start = System.nanoTime();
        FIRST.lock();
        System.out.println("waited=" + (System.nanoTime() - start));
    }

    private static void takeBoth() {
        FIRST.lock();
        try {
            SECOND.lockInterruptibly();
        } catch (InterruptedException expected) {
            FIRST.unlock();
        }
    }

    private static void awaitState(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.isAlive() && thread.getState() != state) {
            Thread.sleep(1);
        }
    }
}

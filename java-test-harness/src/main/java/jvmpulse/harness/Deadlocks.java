package jvmpulse.harness;

import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Makes deadlocks, beside threads that only look like one. It prints "ready", and ends with its
 * input. With the argument "virtual", virtual threads make more of both.
 */
public final class Deadlocks {
    private static final class Account {}

    private Deadlocks() {}

    public static void main(String[] args) throws Exception {
        Object account = new Account();
        cycle("monitors", account, new int[0]);
        cycle("locks", new ReentrantLock(), new ReentrantReadWriteLock().writeLock());
        cycle("mixed", new Account(), new ReentrantLock(), new Object());
        if (args.length > 0) {
            cycle("virtual", new Account(), new Account());
            cycle("virtuallocks", new ReentrantLock(), new ReentrantReadWriteLock().writeLock());
            timedCycle(true);
        }
        notifiedInVain();
        Tasks.start("behind", () -> take(account, () -> null));
        timedCycle(false);
        parkOnTheLockItself();
        alternate(new Object(), new ReentrantLock());
        System.out.println("ready");
        while (System.in.read() >= 0) {
            System.gc();
        }
    }

    /** Each thread takes its own lock, and then wants the next one's. */
    private static void cycle(String name, Object... locks) throws Exception {
        CountDownLatch held = new CountDownLatch(locks.length);
        for (int i = 0; i < locks.length; i++) {
            Object own = locks[i];
            Object next = locks[(i + 1) % locks.length];
            Holders.start(name.startsWith("virtual"), name + "-" + i, () -> take(own, () -> {
                held.countDown();
                held.await();
                return want(next);
            }));
        }
        held.await();
    }

    private static Object want(Object lock) throws Exception {
        return take(lock, () -> null);
    }

    private static Object take(Object lock, Callable<?> then) throws Exception {
        if (lock instanceof Lock) {
            Holders.underLock((Lock) lock, then::call);
        } else {
            Holders.underMonitor(lock, then::call);
        }
        return null;
    }

    /** The first thread cannot return from wait(), since its notifier keeps the monitor. */
    private static void notifiedInVain() throws InterruptedException {
        Object outer = new Account();
        Object inner = new Object();
        CountDownLatch waiting = new CountDownLatch(1);
        Tasks.start("notified-0", () -> take(outer, () -> take(inner, () -> {
            waiting.countDown();
            while (true) {
                inner.wait();
            }
        })));
        waiting.await();
        Tasks.start("notified-1", () -> take(inner, () -> {
            inner.notify();
            return want(outer);
        }));
    }

    private static void timedCycle(boolean virtual) throws Exception {
        Lock[] locks = {new ReentrantLock(), new ReentrantLock()};
        CountDownLatch held = new CountDownLatch(2);
        for (int i = 0; i < 2; i++) {
            int own = i;
            Holders.start(virtual, "timed-" + i, () -> take(locks[own], () -> {
                held.countDown();
                held.await();
                return own == 0 ? want(locks[1]) : locks[0].tryLock(1, TimeUnit.HOURS);
            }));
        }
    }

    /** Its blocker is a lock, and not the synchronizer inside one. */
    private static void parkOnTheLockItself() {
        Lock lock = new ReentrantLock();
        Tasks.start("parked", () -> {
            while (true) {
                LockSupport.park(lock);
            }
        });
    }

    /** Each of two threads waits for the other time and again, but never both at once. */
    private static void alternate(Object first, Object second) {
        for (int i = 0; i < 2; i++) {
            Tasks.start("alternating-" + i, () -> {
                while (true) {
                    take(first, Deadlocks::pause);
                    take(second, Deadlocks::pause);
                }
            });
        }
    }

    private static Object pause() {
        LockSupport.parkNanos(1_000_000);
        return null;
    }
}

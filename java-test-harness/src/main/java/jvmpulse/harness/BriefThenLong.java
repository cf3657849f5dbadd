package jvmpulse.harness;

import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * One thread waits briefly for a monitor, and right afterwards for long: in the same method, but
 * from another caller. Prints the nanoseconds of each caller.
 */
public final class BriefThenLong {
    private static final int ROUNDS = 20;
    private static final Object FIRST = new Object();
    private static final Object SECOND = new Object();
    private static final AtomicInteger HELD = new AtomicInteger();
    private static final AtomicInteger DONE = new AtomicInteger();

    private BriefThenLong() {}

    public static void main(String[] args) throws Exception {
        Thread waiter = Thread.currentThread();
        Future<?> holder = Tasks.start("holder", () -> hold(waiter));
        long brief = 0;
        long lengthy = 0;
        for (int round = 1; round <= ROUNDS; round++) {
            await(HELD, round);
            brief += briefCaller();
            lengthy += longCaller();
            DONE.set(round);
        }
        holder.get();
        System.out.println("briefCaller=" + brief + "\nlongCaller=" + lengthy);
    }

    private static Void hold(Thread waiter) throws InterruptedException {
        for (int round = 1; round <= ROUNDS; round++) {
            synchronized (SECOND) {
                synchronized (FIRST) {
                    HELD.set(round);
                    while (waiter.getState() != Thread.State.BLOCKED) {
                        Thread.yield();
                    }
                }
                Thread.sleep(100);
            }
            await(DONE, round);
        }
        return null;
    }

    private static void await(AtomicInteger counter, int value) {
        while (counter.get() < value) {
            Thread.yield();
        }
    }

    private static long briefCaller() {
        return enter(FIRST);
    }

    private static long longCaller() {
        return enter(SECOND);
    }

    private static long enter(Object monitor) {
        long start = System.nanoTime();
        synchronized (monitor) {
            return System.nanoTime() - start;
        }
    }
}

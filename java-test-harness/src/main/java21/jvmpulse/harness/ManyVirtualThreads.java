package jvmpulse.harness;

import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.LongAdder;

/** Runs as many virtual threads as the argument says, 10,000 at a time. Each yields once. */
public final class ManyVirtualThreads {
    private static final int AT_ONCE = 10_000;

    private ManyVirtualThreads() {}

    public static void main(String[] args) throws InterruptedException {
        long start = System.nanoTime();
        Semaphore room = new Semaphore(AT_ONCE);
        LongAdder finished = new LongAdder();
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            room.acquire();
            Thread.startVirtualThread(() -> {
                Thread.yield();
                finished.increment();
                room.release();
            });
        }
        room.acquire(AT_ONCE);
        System.out.println("workNanos=" + (System.nanoTime() - start));
        System.out.println("finished=" + finished);
    }
}

package jvmpulse.harness;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Phaser;

/** Threads allocate, wait for a line of input, and allocate again. Prints the second amount. */
public final class EarlyAllocators {
    private static final int THREADS = 400;
    private static final int ARRAYS = 100;
    private static final int ARRAY_BYTES = 1024;
    static Object sink;

    private EarlyAllocators() {}

    public static void main(String[] args) throws Exception {
        Phaser phases = new Phaser(THREADS + 1);
        Queue<Thread> threads = new ConcurrentLinkedQueue<>();
        for (int i = 0; i < THREADS; i++) {
            Tasks.start("early", () -> {
                threads.add(Thread.currentThread());
                before();
                phases.arriveAndAwaitAdvance();
                phases.arriveAndAwaitAdvance();
                after();
                return phases.arrive();
            });
        }
        phases.arriveAndAwaitAdvance();
        // A thread allocates as it begins to wait, which after the collection would give it a TLAB.
        for (Thread thread : threads) {
            while (
                phases.getArrivedParties() < THREADS || thread.getState() != Thread.State.WAITING) {
                Thread.sleep(1);
            }
        }
        System.gc(); // Takes the threads' TLABs away, whose rest would not be sampled.
        System.out.println("ready");
        System.in.read();
        phases.arriveAndAwaitAdvance();
        phases.arriveAndAwaitAdvance();
        System.out.println("after=" + THREADS * ARRAYS * ARRAY_BYTES);
    }

    private static void before() {
        sink = new byte[500_000];
    }

    private static void after() {
        for (int i = 0; i < ARRAYS; i++) {
            sink = new byte[ARRAY_BYTES - 16];
        }
    }
}

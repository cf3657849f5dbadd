package jvmpulse.harness;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;

/** Many threads sleep long, and now and then briefly elsewhere. Prints the nanoseconds of each. */
public final class RareWaits {
    private static final int THREADS = 400;
    private static final int TURNS = 8;
    private static final AtomicLong IDLE = new AtomicLong();
    private static final AtomicLong BRIEF = new AtomicLong();

    private RareWaits() {}

    public static void main(String[] args) throws Exception {
        List<Future<?>> threads = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            Random random = new Random(i);
            threads.add(Tasks.start("worker-" + i, () -> takeTurns(random)));
        }
        for (Future<?> thread : threads) {
            thread.get();
        }
        System.out.println("idle=" + IDLE + "\nbrief=" + BRIEF);
    }

    private static Void takeTurns(Random random) throws InterruptedException {
        for (int i = 0; i < TURNS; i++) {
            idle(500 + random.nextInt(200));
            brief();
        }
        idle(100);
        return null;
    }

    private static void idle(int millis) throws InterruptedException {
        sleep(millis, IDLE);
    }

    private static void brief() throws InterruptedException {
        sleep(30, BRIEF);
    }

    private static void sleep(int millis, AtomicLong total) throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(millis);
        total.addAndGet(System.nanoTime() - start);
    }
}

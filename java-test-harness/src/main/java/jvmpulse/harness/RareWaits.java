package jvmpulse.harness;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Threads that sleep long, and then do something brief. Prints the nanoseconds of each activity.
 *
 * <p>The argument says what follows a sleep: {@code wait} for a wait elsewhere, {@code exit} for
 * such a wait and the thread's end, {@code work} for computing.
 */
public final class RareWaits {
    private static final int SLEEPERS = 400;
    private static final int WORKERS = 8;
    private static final long WORK_NANOS = 60_000_000;
    private static final int TURNS = 14;
    private static final AtomicLong IDLE = new AtomicLong();
    private static final AtomicLong BRIEF = new AtomicLong();
    private static final AtomicLong WORK = new AtomicLong();
    static long sink;

    private RareWaits() {}

    public static void main(String[] args) throws Exception {
        List<Future<?>> threads = new ArrayList<>();
        for (int i = args[0].equals("work") ? WORKERS : SLEEPERS; i > 0; i--) {
            Random random = new Random(i);
            threads.add(Tasks.start("worker-" + i, () -> takeTurns(args[0], random)));
        }
        for (Future<?> thread : threads) {
            thread.get();
        }
        System.out.println("idle=" + IDLE + "\nbrief=" + BRIEF + "\nwork=" + WORK);
    }

    private static Void takeTurns(String kind, Random random) throws Exception {
        Callable<Void> turn = () -> {
            idle(500 + random.nextInt(200));
            if (kind.equals("work")) {
                work();
            } else {
                brief();
            }
            return null;
        };
        for (int i = 0; i < TURNS; i++) {
            if (kind.equals("exit")) {
                Tasks.start("once", turn).get();
            } else {
                turn.call();
            }
        }
        return null;
    }

    private static void idle(int millis) throws InterruptedException {
        sleep(millis, IDLE);
    }

    private static void brief() throws InterruptedException {
        sleep(30, BRIEF);
    }

    private static void work() {
        long start = System.nanoTime();
        while (System.nanoTime() - start < WORK_NANOS) {
            sink++;
        }
        WORK.addAndGet(System.nanoTime() - start);
    }

    private static void sleep(int millis, AtomicLong total) throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(millis);
        total.addAndGet(System.nanoTime() - start);
    }
}

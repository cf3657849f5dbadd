package jvmpulse.harness;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;

/**
 * Arguments: milliseconds, idle threads, busy threads. Sleeps that long among the others, and
 * prints the nanoseconds slept and the sum of those that the busy threads spent.
 */
public final class Crowd {
    private static final CountDownLatch OVER = new CountDownLatch(1);
    private static volatile long sink = 1;

    private Crowd() {}

    public static void main(String[] args) throws Exception {
        for (int i = Integer.parseInt(args[1]); i > 0; i--) {
            Tasks.start("idle-" + i, Crowd::idle);
        }
        List<Future<Long>> spells = new ArrayList<>();
        for (int i = Integer.parseInt(args[2]); i > 0; i--) {
            spells.add(Tasks.start("busy-" + i, Crowd::busy));
        }
        System.out.println("sleep=" + sleep(Long.parseLong(args[0])));
        OVER.countDown();
        long busy = 0;
        for (Future<Long> spell : spells) {
            busy += spell.get();
        }
        System.out.println("busy=" + busy);
    }

    private static long sleep(long millis) throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(millis);
        return System.nanoTime() - start;
    }

    private static Void idle() throws InterruptedException {
        OVER.await();
        return null;
    }

    private static long busy() {
        long start = System.nanoTime();
        while (OVER.getCount() > 0) {
            sink = CpuShares.scramble(sink);
        }
        return System.nanoTime() - start;
    }
}

package jvmpulse.harness;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Many quick calls of {@code handle} and two slow ones, beside longer work that is in no call or in
 * one that never ends. The argument is "platform", "virtual" or "allocate".
 */
public final class SlowCalls {
    private static volatile Object sink;

    private SlowCalls() {}

    public static void main(String[] args) throws Exception {
        if (args[0].equals("allocate")) {
            for (int i = 0; i < 20_000; i++) {
                allocate();
            }
            return;
        }
        Tasks.start("stuck", () -> handle(-1));
        ExecutorService pool = args[0].equals("virtual")
            ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                  .invoke(null)
            : Executors.newSingleThreadExecutor();
        pool.submit(SlowCalls::serve).get();
        pool.shutdown();
    }

    private static Void serve() throws InterruptedException {
        Thread.currentThread().setName("server-7");
        for (int i = 0; i < 40; i++) {
            long startMillis = System.currentTimeMillis();
            long start = System.nanoTime();
            handle(i);
            System.out.println("nanos" + i + "=" + (System.nanoTime() - start));
            System.out.println("start" + i + "=" + startMillis);
        }
        decoy();
        descend(5);
        for (int i = 0; i < 10_000; i++) {
            tiny();
        }
        return null;
    }

    private static Void handle(int number) throws InterruptedException {
        if (number < 0) {
            stuck();
        } else if (number % 20 == 10) {
            early();
            rest(1200);
            late();
        } else {
            usual();
        }
        return null;
    }

    private static void stuck() throws InterruptedException {
        Thread.sleep(Long.MAX_VALUE);
    }

    private static void early() {
        burn(30_000_000);
    }

    private static void late() {
        burn(30_000_000);
    }

    private static void usual() {
        burn(2_000_000);
    }

    private static void decoy() {
        burn(60_000_000);
    }

    private static void tiny() {
        burn(8_000);
    }

    private static void rest(long millis) throws InterruptedException {
        Thread.sleep(millis);
    }

    private static void descend(int levels) {
        burn(10_000_000);
        if (levels > 1) {
            descend(levels - 1);
        }
    }

    private static void allocate() {
        sink = new byte[16 << 10];
    }

    private static void burn(int steps) {
        long value = steps;
        for (int i = 0; i < steps; i++) {
            value = (value ^ value >>> 29) * 0x9e3779b97f4a7c15L + i;
        }
        sink = value;
    }
}

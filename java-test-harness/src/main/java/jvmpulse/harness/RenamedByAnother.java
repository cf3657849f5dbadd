package jvmpulse.harness;

import java.util.concurrent.CountDownLatch;

/**
 * Main renames a busy and a sleeping thread, beside one that keeps its name, and prints when.
 * It also renames many threads as soon as it has started them.
 */
public final class RenamedByAnother {
    private static final int NEWBORNS = 50;
    private static final CountDownLatch END = new CountDownLatch(1);

    private RenamedByAnother() {}

    private static Thread start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.start();
        return thread;
    }

    private static void spin() {
        while (END.getCount() > 0) {
            continue;
        }
    }

    private static void sleep() {
        try {
            END.await();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Thread busy = start("old busy", RenamedByAnother::spin);
        Thread asleep = start("old asleep", RenamedByAnother::sleep);
        start("decoy", RenamedByAnother::sleep);
        Thread.sleep(300);
        for (int i = 0; i < NEWBORNS; i++) {
            start("old newborn", RenamedByAnother::sleep).setName("new newborn");
        }
        busy.setName("new busy");
        asleep.setName("new asleep");
        System.out.println("renamedMillis=" + System.currentTimeMillis());
        Thread.sleep(2500);
        System.out.println("endMillis=" + System.currentTimeMillis());
        END.countDown();
    }
}

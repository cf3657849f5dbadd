package jvmpulse.harness.hostile;

import java.util.Random;

/** Starts threads that rename themselves, are renamed by another, and end. */
final class ThreadChurn implements Hazard {
    @Override
    public void round(Random random) throws Exception {
        Thread[] threads = new Thread[8];
        for (int i = 0; i < threads.length; i++) {
            int renames = random.nextInt(100);
            threads[i] = new Thread(() -> renameSelf(renames));
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.setName("renamed \u00e9\ud83d\ude00;\n" + Long.toString(random.nextLong(), 36));
            thread.join();
        }
    }

    private static void renameSelf(int times) {
        StringBuilder name = new StringBuilder();
        for (int i = 0; i < times; i++) {
            Thread.currentThread().setName(name.append("task").append(i).toString());
            new Mould00000000().applyAsLong(2000);
        }
    }
}

package jvmpulse.harness;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;

/** 200 deep threads wake every 50 ms for 12 s. Prints the sum of the nanoseconds they spent so. */
public final class DeepWakers {
    private DeepWakers() {}

    public static void main(String[] args) throws Exception {
        List<Future<Long>> spells = new ArrayList<>();
        for (int i = 0; i < 200; i++) {
            spells.add(Tasks.start("waker-" + i, () -> descend(300)));
        }
        long sum = 0;
        for (Future<Long> spell : spells) {
            sum += spell.get();
        }
        System.out.println("doze=" + sum);
    }

    private static long descend(int frames) throws InterruptedException {
        return frames > 0 ? descend(frames - 1) : doze();
    }

    private static long doze() throws InterruptedException {
        long start = System.nanoTime();
        for (int i = 0; i < 240; i++) {
            Thread.sleep(50);
        }
        return System.nanoTime() - start;
    }
}

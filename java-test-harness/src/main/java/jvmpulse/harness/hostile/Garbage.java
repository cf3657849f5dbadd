package jvmpulse.harness.hostile;

import java.lang.ref.WeakReference;
import java.util.Random;

/** Allocates small and huge objects, of which about 20 MB are alive at any time. */
final class Garbage implements Hazard {
    private final Object[] kept = new Object[10_000];
    private Object huge;

    @Override
    public void round(Random random) {
        for (int i = 0; i < 2000; i++) {
            Object[] object = {new byte[random.nextInt(4000)], new WeakReference<>(huge)};
            kept[random.nextInt(kept.length)] = object;
        }
        huge = new long[random.nextInt(300_000)];
    }
}

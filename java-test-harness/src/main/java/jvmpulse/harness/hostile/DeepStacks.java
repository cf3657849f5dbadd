package jvmpulse.harness.hostile;

import java.util.Random;
import java.util.concurrent.locks.LockSupport;

/** Works and sleeps up to 5,000 frames down. */
final class DeepStacks implements Hazard {
    @Override
    public void round(Random random) {
        int depth = random.nextInt(5000);
        Hazard.require(descend(depth) == depth, "every frame returned");
    }

    private static int descend(int depth) {
        if (depth > 0) {
            return descend(depth - 1) + 1;
        }
        new Mould00000000().applyAsLong(1_000_000);
        LockSupport.parkNanos(1_000_000);
        return 0;
    }
}

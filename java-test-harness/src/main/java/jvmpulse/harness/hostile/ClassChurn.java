package jvmpulse.harness.hostile;

import java.util.Random;

/** Loads, runs and unloads 100 classes a round. */
final class ClassChurn implements Hazard {
    private int rounds;

    @Override
    public void round(Random random) throws Exception {
        runNewClasses(random);
        if (++rounds % 10 == 0) {
            System.gc();
        }
    }

    private static void runNewClasses(Random random) throws Exception {
        Generator generator = new Generator();
        for (int i = 0; i < 100; i++) {
            long steps = random.nextInt(4000);
            Hazard.require(generator.next().applyAsLong(steps) == steps, "a new class's result");
        }
    }
}

package jvmpulse.harness.hostile;

import java.util.Random;

/** Loads and runs 100 classes a round, and has full collections unload them. */
final class ClassChurn implements Hazard {
    private int rounds;

    @Override
    public void round(Random random) throws Exception {
        runNewClasses(random);
        if (++rounds % 10 == 0) {
            Jvmti.collectFully();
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

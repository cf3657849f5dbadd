package jvmpulse.harness.hostile;

import java.util.Random;

/** Overflows the stack, and works at its very end, where a signal handler has the least room. */
final class Overflows implements Hazard {
    private final Mould00000000 work = new Mould00000000();

    @Override
    public void round(Random random) {
        Hazard.require(overflow(random.nextInt(100_000)) > 100, "the stack was deep");
    }

    private int overflow(int steps) {
        try {
            return overflow(steps) + 1;
        } catch (StackOverflowError expected) {
            work.applyAsLong(steps);
            Hazard.require(new IllegalStateException(expected).getCause() == expected, "a cause");
            return 0;
        }
    }
}

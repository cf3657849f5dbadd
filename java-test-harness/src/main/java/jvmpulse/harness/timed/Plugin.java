package jvmpulse.harness.timed;

import java.util.function.IntUnaryOperator;

/** A class that needs nothing outside java.*, so that any loader can define it. */
public final class Plugin implements IntUnaryOperator {
    @Override
    public int applyAsInt(int value) {
        if (value % 4 == 3) {
            throw new IllegalArgumentException();
        }
        return value * 3;
    }
}

package jvmpulse.harness.hostile;

import java.util.function.ToIntFunction;

/** The members of {@link EditionA}, in another order and with other code, locals and lines. */
public final class EditionB implements ToIntFunction<Runnable> {
    private static long noise;

    private static void spin(int steps) {
        long value = noise;
        while (steps-- > 0) {
            value ^= (value << 7) + steps;
        }
        noise = value;
    }

    private static int timedStamp(Runnable inside) {
        int[] parts = {50, 100, 150};
        for (int steps : parts) {
            spin(steps);
        }
        try {
            inside.run();
        } finally {
            spin(parts.length);
        }
        return Redefinition.STAMP;
    }

    @Override
    public int applyAsInt(Runnable inside) {
        return timedStamp(inside);
    }
}

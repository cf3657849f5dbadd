package jvmpulse.harness.hostile;

import java.util.function.ToIntFunction;

/** What {@link Redefinition} loads and replaces, each time with another number for its stamp. */
public final class EditionA implements ToIntFunction<Runnable> {
    private static long noise;

    /** The same in each edition, so the JVM keeps it as an equivalent method. */
    @Override
    public int applyAsInt(Runnable inside) {
        return timedStamp(inside);
    }

    private static int timedStamp(Runnable inside) {
        inside.run();
        spin(300);
        return Redefinition.STAMP;
    }

    private static void spin(int steps) {
        for (int i = 0; i < steps; i++) {
            noise = noise * 31 + i;
        }
    }
}

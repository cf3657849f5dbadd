package jvmpulse.harness.hostile;

import java.util.function.LongUnaryOperator;

/** What {@link Generator} copies, with other digits in its name. */
public final class Mould00000000 implements LongUnaryOperator {
    /** Returns |steps|. A negative argument takes a branch that the JIT may have left out. */
    @Override
    public long applyAsLong(long steps) {
        long noise = steps;
        long done = 0;
        for (; done < (steps < 0 ? -steps : steps); done++) {
            noise = noise * 6364136223846793005L + (noise >>> 29);
        }
        last = new long[] {noise};
        return done;
    }

    private long[] last;
}

package jvmpulse.harness.hostile;

import java.util.Random;

/** Throws through compiled frames, also by the faults that the JVM turns into exceptions. */
final class Exceptions implements Hazard {
    private static final Object[] OPERANDS = {null, "text", new int[0], new int[1]};

    @Override
    public void round(Random random) {
        for (int i = 0; i < 1000; i++) {
            try {
                timedFailure(OPERANDS[random.nextInt(OPERANDS.length)], random.nextInt(30));
                Hazard.require(false, "an exception is thrown");
            } catch (NullPointerException | ClassCastException | IndexOutOfBoundsException
                | ArithmeticException expected) {
                continue;
            }
        }
        for (int i = 0; i < 300; i++) {
            int depth = random.nextInt(100);
            Hazard.require(made(random, depth).getStackTrace().length > depth, "a whole trace");
        }
    }

    /** Compiled code cannot reuse these, and hardly two have the same stack. */
    private static Exception made(Random random, int depth) {
        if (depth == 0) {
            return new IllegalStateException();
        }
        return random.nextBoolean() ? made(random, depth - 1) : made(random, depth - 1);
    }

    private static int timedFailure(Object operand, int depth) {
        return depth == 0 ? 1 / ((int[]) operand)[0] : timedFailure(operand, depth - 1) + 1;
    }
}

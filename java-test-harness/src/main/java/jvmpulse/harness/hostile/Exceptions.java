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
    }

    private static int timedFailure(Object operand, int depth) {
        return depth == 0 ? 1 / ((int[]) operand)[0] : timedFailure(operand, depth - 1) + 1;
    }
}

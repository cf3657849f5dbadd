package jvmpulse.harness.hostile;

import java.util.Random;

/** Allocates on 10,000 stacks a round that no other round has. */
final class DistinctStacks implements Hazard {
    private static final int BYTES = 8192;

    private int path;
    private byte[] kept;

    @Override
    public void round(Random random) {
        for (int i = 0; i < 10_000; i++) {
            follow(path++, 24);
        }
    }

    /** The next bit of the path chooses the next frame. */
    private void follow(int bits, int depth) {
        if (depth == 0) {
            kept = new byte[BYTES];
        } else if (bits % 2 == 0) {
            left(bits / 2, depth - 1);
        } else {
            follow(bits / 2, depth - 1);
        }
    }

    private void left(int bits, int depth) {
        follow(bits, depth);
    }
}

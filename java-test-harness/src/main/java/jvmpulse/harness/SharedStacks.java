package jvmpulse.harness;

/**
 * THREADS threads with different labels each allocate at the same STACKS stacks, which are about
 * DEPTH frames deep.
 */
public final class SharedStacks {
    private static final int ARRAY_BYTES = 16384;
    private static volatile byte[] sink;

    private SharedStacks() {}

    public static void main(String[] args) throws Exception {
        int stacks = Integer.parseInt(args[1]);
        int depth = Integer.parseInt(args[2]);
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            String name = "worker " + (char) ('g' + i / 20) + (char) ('g' + i % 20);
            Thread thread = new Thread(() -> descend(depth, stacks), name);
            thread.start();
            thread.join();
        }
    }

    private static void descend(int frames, int stacks) {
        if (frames <= stacks) {
            sink = new byte[ARRAY_BYTES];
        }
        if (frames > 1) {
            descend(frames - 1, stacks);
        }
    }
}

package jvmpulse.harness;

/**
 * Allocates once at the end of each of COUNT distinct stacks, below PADDING more frames. Its
 * arguments are pairs of the two. The thread's name is long, and not ASCII.
 */
public final class ManyStacks {
    private static final int FORKS = 15;
    private static final int ARRAY_BYTES = 16384;
    private static volatile byte[] sink;

    private ManyStacks() {}

    public static void main(String[] args) throws Exception {
        String name = "\uD83D\uDE00 " + new String(new char[1000]).replace('\0', '\u20AC');
        Tasks
            .start(name,
                () -> {
                    for (int i = 0; i < args.length; i += 2) {
                        pad(Integer.parseInt(args[i + 1]), Integer.parseInt(args[i]));
                    }
                    return null;
                })
            .get();
    }

    private static void pad(int frames, int count) {
        if (frames > 0) {
            pad(frames - 1, count);
            return;
        }
        for (int path = 0; path < count; path++) {
            fork(path, FORKS);
        }
    }

    /** Stacks differ by the line of each call. */
    private static void fork(int path, int forks) {
        if (forks == 0) {
            sink = new byte[ARRAY_BYTES];
        } else if ((path & 1) == 0) {
            fork(path / 2, forks - 1);
        } else {
            fork(path >> 1, forks - 1);
        }
    }
}

package jvmpulse.harness;

/** Calls methods with synchronized blocks until both compilers have had their turn. */
public final class Monitors {
    private static final Object OUTER = new Object();
    private static final Object INNER = new Object();
    private static int total;

    private Monitors() {}

    public static void main(String[] args) {
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            lockedBlock(i);
            lockedTwice(i);
            lockedMethod(i);
        }
    }

    static int lockedBlock(int n) {
        synchronized (OUTER) {
            if (n % 2 == 0) {
                return total++;
            }
        }
        return n;
    }

    static int lockedTwice(int n) {
        synchronized (OUTER) {
            try {
                synchronized (INNER) {
                    return total / n;
                }
            } finally {
                total++;
            }
        }
    }

    static synchronized int lockedMethod(int n) {
        synchronized (INNER) {
            return total += n;
        }
    }
}

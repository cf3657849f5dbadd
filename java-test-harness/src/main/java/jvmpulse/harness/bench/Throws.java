package jvmpulse.harness.bench;

/**
 * Arguments: thousands of exceptions, and the depth of their stack. Throws and catches them, and
 * does nothing else. It also prints what one took in the quickest thousand.
 */
public final class Throws {
    private static volatile Object caught;

    private Throws() {}

    public static void main(String[] args) {
        long start = System.nanoTime();
        long quickest = Long.MAX_VALUE;
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            quickest = Math.min(quickest, throwThousand(Integer.parseInt(args[1])));
        }
        System.out.println("workNanos=" + (System.nanoTime() - start));
        System.out.println("nanosEach=" + quickest / 1000);
    }

    private static long throwThousand(int depth) {
        if (depth > 3) {
            return throwThousand(depth - 1);
        }
        long start = System.nanoTime();
        for (int i = 0; i < 1000; i++) {
            try {
                fail();
            } catch (IllegalStateException expected) {
                caught = expected;
            }
        }
        return System.nanoTime() - start;
    }

    private static void fail() {
        throw new IllegalStateException();
    }
}

package jvmpulse.harness.timed;

/**
 * Makes 1,500 calls that last from one to eleven times the argument, in microseconds. Prints how
 * long each took, from inside the method and from outside.
 */
public final class Spread {
    private static final int CALLS = 1500;

    private Spread() {}

    static long spin(long nanos) {
        long start = System.nanoTime();
        long now = start;
        while (now - start < nanos) {
            now = System.nanoTime();
        }
        return now - start;
    }

    public static void main(String[] args) {
        long unit = Long.parseLong(args[0]) * 1000;
        StringBuilder inside = new StringBuilder("inside=");
        StringBuilder outside = new StringBuilder("outside=");
        for (int i = 0; i < CALLS; i++) {
            long start = System.nanoTime();
            long spun = spin(unit + unit * 10 * i / CALLS);
            long took = System.nanoTime() - start;
            inside.append(spun).append(' ');
            outside.append(took).append(' ');
        }
        System.out.println(inside);
        System.out.println(outside);
    }
}

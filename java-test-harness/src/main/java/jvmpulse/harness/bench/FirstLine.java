package jvmpulse.harness.bench;

/** Prints the monotonic clock as it stood at the first line of main. */
public final class FirstLine {
    private FirstLine() {}

    public static void main(String[] args) {
        long now = System.nanoTime();
        System.out.println("mainNanoTime=" + now);
    }
}

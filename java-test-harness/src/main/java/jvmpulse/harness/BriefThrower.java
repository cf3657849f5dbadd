package jvmpulse.harness;

/** Calls a 50 microsecond method that throws on every other call, and prints the counts. */
public final class BriefThrower {
    private static final int CALLS = 10_000;

    private BriefThrower() {}

    public static void main(String[] args) {
        int thrown = 0;
        long start = System.nanoTime();
        for (int i = 0; i < CALLS; i++) {
            try {
                brief(i);
            } catch (IllegalStateException expected) {
                thrown++;
            }
        }
        System.out.println("nanos=" + (System.nanoTime() - start));
        System.out.println("count=" + CALLS);
        System.out.println("thrown=" + thrown);
    }

    private static void brief(int call) {
        long start = System.nanoTime();
        long spent;
        do {
            spent = System.nanoTime() - start;
        } while (spent < 50_000);
        if (call % 2 == 1) {
            throw new IllegalStateException();
        }
    }
}

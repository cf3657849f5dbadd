package jvmpulse.harness.timed;

/** Until a line of input comes, starts threads that make 100 calls and end, eight at a time. */
public final class BriefThreads {
    private static final int CALLS = 100;

    private BriefThreads() {}

    static void timed() {}

    private static void call() {
        for (int i = 0; i < CALLS; i++) {
            timed();
        }
    }

    public static void main(String[] args) throws Exception {
        Thread[] threads = new Thread[8];
        long calls = 0;
        while (System.in.available() == 0) {
            for (int i = 0; i < threads.length; i++) {
                threads[i] = new Thread(BriefThreads::call);
                threads[i].start();
            }
            for (Thread thread : threads) {
                thread.join();
                calls += CALLS;
            }
        }
        System.out.println("calls=" + calls);
    }
}

package jvmpulse.harness;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;

/**
 * Makes a slow call, a quick one and a slow one in different windows, while short-lived threads
 * call a hot method across every window's edge. The argument is the window in milliseconds.
 */
public final class TimedWindows {
    private static final int THREADS = 8;
    private static final int CALLS_PER_THREAD = 2000;

    private TimedWindows() {}

    public static void main(String[] args) throws Exception {
        long windowMillis = Long.parseLong(args[0]);
        long hotCalls = 0;
        for (long millis : new long[] {60, 1, 60}) {
            TimedCalls.Timed.sleep(millis);
            // The test says when it has seen this call reported.
            long end = System.currentTimeMillis() + windowMillis;
            while (System.in.available() == 0 || System.currentTimeMillis() < end) {
                hotCalls += callFromNewThreads();
            }
            System.in.read();
        }
        System.out.println("hotCalls=" + hotCalls);
    }

    private static long callFromNewThreads() throws Exception {
        List<Future<Long>> results = new ArrayList<>();
        for (int thread = 0; thread < THREADS; thread++) {
            results.add(Tasks.start("caller", () -> TimedCalls.callHot(CALLS_PER_THREAD)));
        }
        for (Future<Long> result : results) {
            result.get();
        }
        return THREADS * CALLS_PER_THREAD;
    }
}

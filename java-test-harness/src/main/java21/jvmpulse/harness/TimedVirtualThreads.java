package jvmpulse.harness;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Each of the given number of virtual threads makes one call that sleeps, and so changes carrier.
 */
public final class TimedVirtualThreads {
    private TimedVirtualThreads() {}

    static Void sleep() throws InterruptedException {
        Thread.sleep(5);
        return null;
    }

    public static void main(String[] args) {
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = Integer.parseInt(args[0]); i > 0; i--) {
                executor.submit(TimedVirtualThreads::sleep);
            }
        }
    }
}

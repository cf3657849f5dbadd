package jvmpulse.harness;

import java.util.Arrays;
import java.util.concurrent.Future;

/** Runs the CPU, lock and allocation workloads side by side, to keep a test short. */
public final class EveryKind {
    /** Enough for the live profile never to be empty. */
    private static final byte[][] KEPT = new byte[200][];

    private EveryKind() {}

    public static void main(String[] args) throws Exception {
        Arrays.setAll(KEPT, unused -> new byte[128 << 10]);
        Future<?> cpu = Tasks.start("cpu", () -> {
            CpuShares.main(args);
            return null;
        });
        Future<?> locks = Tasks.start("locks", () -> {
            LockWaits.main(args);
            return null;
        });
        new IllegalStateException().getStackTrace();
        Allocations.main(args);
        cpu.get();
        locks.get();
    }
}

package jvmpulse.harness;

import java.util.concurrent.Future;

/** Runs the CPU, lock and allocation workloads side by side, to keep a test short. */
public final class EveryKind {
    private EveryKind() {}

    public static void main(String[] args) throws Exception {
        Future<?> cpu = Tasks.start("cpu", () -> {
            CpuShares.main(args);
            return null;
        });
        Future<?> locks = Tasks.start("locks", () -> {
            LockWaits.main(args);
            return null;
        });
        Allocations.main(args);
        cpu.get();
        locks.get();
    }
}

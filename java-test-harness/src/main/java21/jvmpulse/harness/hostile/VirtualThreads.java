package jvmpulse.harness.hostile;

import java.util.concurrent.Executors;

/** Virtual threads that mount, unmount and get pinned, with frames to freeze and thaw. */
final class VirtualThreads extends Contention {
    private static volatile Object kept;

    VirtualThreads() {
        super(Executors.newVirtualThreadPerTaskExecutor(), 20);
    }

    @Override
    void betweenLocks() {
        yieldAtEach(100);
    }

    private static void yieldAtEach(int depth) {
        if (depth > 0) {
            yieldAtEach(depth - 1);
        }
        if (depth % 5 == 0) {
            new Mould00000000().applyAsLong(1000);
            Thread.yield();
            kept = new byte[8192];
        }
    }
}

package jvmpulse.harness.engines;

/** What native libraries do that a profiler's signals and timers could upset. */
final class Natives {
    static {
        System.loadLibrary("harness");
    }

    private Natives() {}

    /** Installs handlers for SIGPROF, SIGSTKFLT and SIGSEGV, unless that was done at preload. */
    static native void claimSignals();

    /** Ignores the signal that the agent samples with, and waits until it has moved to another. */
    static native void takeAgentSignal();

    /** Causes each of the three, and returns how many the handlers got. */
    static native int raiseOwnSignals();

    /** Returns how many signals of others' the handlers got since the last call. */
    static native int takeForeignSignals();

    /** The calling thread's CPU time as the kernel's ticks tell it: a whole tick for each. */
    static native long tickNanos();

    /** Returns how many timers the kernel granted. They are never set. */
    static native int createTimers(int most);

    /** Keeps the profiler's signals from the calling thread. */
    static native void blockSignals();

    static native int countInterruptedPolls(int calls);

    static native void readZeros(int megabytes);

    static native void spinNearStackEnd(int bytesLeft);

    static native int forkStoppedChild();

    /** Returns the wait status: 0 if the child had no timer and no perf mapping. */
    static native int finishChild(int pid);
}

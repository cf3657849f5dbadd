package jvmpulse.harness.hostile;

import java.util.concurrent.locks.LockSupport;

/** What another agent in the same JVM may do. Each method throws if the JVM refuses. */
final class Jvmti {
    private static final int WRONG_PHASE = 112;

    static {
        System.loadLibrary("harness");
        check(open());
    }

    private Jvmti() {}

    /** Unlike System.gc(), this stays a full collection under ExplicitGCInvokesConcurrent. */
    static void collectFully() {
        check(forceGarbageCollection());
    }

    static void redefine(Class<?> type, byte[] classFile) {
        check(replaceClass(type, classFile, false));
    }

    static void retransform(Class<?> type, byte[] classFile) {
        check(replaceClass(type, classFile, true));
    }

    private static void check(int error) {
        while (error == WRONG_PHASE) { // The JVM is exiting, and a failure would change its status.
            LockSupport.park();
        }
        Hazard.require(error == 0, "JVMTI error " + error);
    }

    private static native int open();

    private static native int forceGarbageCollection();

    private static native int replaceClass(Class<?> type, byte[] classFile, boolean retransform);
}

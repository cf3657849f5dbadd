package java.lang;

import java.util.concurrent.locks.AbstractOwnableSynchronizer;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.StampedLock;

/**
 * Advice for the parks of virtual threads. Most are for a socket, a queue or a future, and those
 * never reach native code.
 */
public final class JvmpulseParks {
    private JvmpulseParks() {}

    public static Object parking(Object thread) {
        return mayBeOnLock(thread) && begin(thread, false) ? thread : null;
    }

    public static Object parkingForAWhile(Object thread) {
        return mayBeOnLock(thread) && begin(thread, true) ? thread : null;
    }

    public static void unparked(Object token) {
        if (token != null) {
            end();
        }
    }

    private static boolean mayBeOnLock(Object thread) {
        Object blocker = LockSupport.getBlocker((Thread) thread);
        return blocker instanceof AbstractOwnableSynchronizer || blocker instanceof StampedLock;
    }

    private static native boolean begin(Object thread, boolean hasTimeout);

    private static native void end();
}

package java.lang;

import java.util.concurrent.locks.AbstractOwnableSynchronizer;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.StampedLock;

/**
 * Advice for the parks of virtual threads. Most are for a socket, a queue or a future, and those
 * never reach native code.
 */
public final class JvmpulseParks {
    /*
     * Loads and links all that the advice needs. Within a park, loading a class would run other
     * agents' code, which could use up the thread's permit, and linking could run out of memory.
     */
    static {
        mayBeOnLock(Thread.currentThread());
        mayBeLock(new Object());
        begin(null, false);
        end(null);
    }

    private JvmpulseParks() {}

    public static Object parking(Object thread) {
        return mayBeOnLock(thread) && begin(thread, false) ? thread : null;
    }

    public static Object parkingForAWhile(Object thread) {
        return mayBeOnLock(thread) && begin(thread, true) ? thread : null;
    }

    public static void unparked(Object thread) {
        if (thread != null) {
            end(thread);
        }
    }

    private static boolean mayBeOnLock(Object thread) {
        return mayBeLock(LockSupport.getBlocker((Thread) thread));
    }

    private static boolean mayBeLock(Object blocker) {
        return blocker instanceof AbstractOwnableSynchronizer || blocker instanceof StampedLock;
    }

    private static native boolean begin(Object thread, boolean hasTimeout);

    private static native void end(Object thread);
}

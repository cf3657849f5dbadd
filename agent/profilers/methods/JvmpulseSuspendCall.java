package java.lang;

import java.lang.ref.WeakReference;

/**
 * A call of a timed suspend function of Kotlin's; suspend_class.c is the other half.
 *
 * <p>Such a call ends when the function returns anything but COROUTINE_SUSPENDED, or else when its
 * completion, the caller's Continuation, is resumed. Another thread may do that before the function
 * has returned, so each call is listed under its completion from its start:
 *
 * <pre>
 *   begin() --+-- returned(a result), threw() --------------------------+-- ended, and counted
 *             +-- returned(SUSPENDED) ... resuming(completion, result) -+
 * </pre>
 *
 * <p>A function that hands its own completion on, in a tail call, shares it with its callee, and
 * one resumption ends both calls. The application's objects are only looked at. They are held
 * weakly, so a coroutine that is never resumed can be collected, and its call then leaves the list
 * uncounted.
 */
public final class JvmpulseSuspendCall extends WeakReference<Object> {
    private static final String RESUMED_IN_LOOP =
        "kotlin.coroutines.jvm.internal.BaseContinuationImpl";
    private static final String MARKERS = "kotlin.coroutines.intrinsics.CoroutineSingletons";
    private static final String FAILURE = "kotlin.Result$Failure";

    // The values of enum obstacle.
    private static final int FOREIGN_COMPLETION = 0;
    private static final int LIST_FULL = 1;
    private static final int NONE = -1;

    private static final int BUCKETS = 8192;
    private static final int BUCKET_SIZE = 16;
    private static final int LOCK_COUNT = 64;

    /**
     * By the completion's identity hash. A bucket, and its calls' fields, are guarded by its lock.
     */
    private static final JvmpulseSuspendCall[] LISTED = new JvmpulseSuspendCall[BUCKETS];
    private static final Object[] LOCKS = new Object[LOCK_COUNT];

    /**
     * This and the head of a bucket are read without a lock. Whatever hands a completion to the
     * thread that resumes it also publishes what begin() wrote before.
     */
    private static boolean isInUse;

    static {
        for (int i = 0; i < LOCK_COUNT; i++) {
            LOCKS[i] = new Object();
            // An object with a hash is never biased to a thread, which would take a pause to undo.
            System.identityHashCode(LOCKS[i]);
        }
        // Binding a native method runs JDK code, so it must not wait for a call. No method has -1.
        cutShort(-1, NONE);
    }

    private final int id;
    private final long start;
    private final int hash;
    private int obstacle;
    private boolean hasEnded;
    private JvmpulseSuspendCall next;

    private JvmpulseSuspendCall(Object completion, int id, long start) {
        super(completion);
        this.id = id;
        this.start = start;
        hash = System.identityHashCode(completion);
    }

    public static Object begin(Object completion, int id, long start) {
        JvmpulseSuspendCall call = new JvmpulseSuspendCall(completion, id, start);
        if (!isResumedInLoop(completion)) {
            call.obstacle = FOREIGN_COMPLETION;
        } else {
            call.obstacle = call.list() ? NONE : LIST_FULL;
        }
        return call;
    }

    public static void returned(Object result, Object begun) {
        JvmpulseSuspendCall call = (JvmpulseSuspendCall) begun;
        if (call == null) {
            return;
        }
        if (result instanceof Enum && isOfClass(result, MARKERS)) {
            if (call.obstacle == NONE) {
                return;
            }
            cutShort(call.id, call.obstacle);
        }
        if (call.end()) {
            JvmpulseProbe.returned(call.start, call.id);
        }
    }

    public static void threw(Object begun) {
        JvmpulseSuspendCall call = (JvmpulseSuspendCall) begun;
        if (call != null && call.end()) {
            JvmpulseProbe.threw(call.start, call.id);
        }
    }

    public static void resuming(Object completion, Object result) {
        try {
            if (isInUse) {
                endAllOf(completion, result);
            }
        } catch (StackOverflowError ignored) {
            // The loop would take it for the coroutine's own, and skip that one's finally blocks.
        }
    }

    private static void endAllOf(Object completion, Object result) {
        int hash = System.identityHashCode(completion);
        while (LISTED[hash % BUCKETS] != null) {
            JvmpulseSuspendCall call = endOneOf(completion, hash);
            if (call == null) {
                return;
            }
            boolean thrown = result != null && isOfClass(result, FAILURE);
            JvmpulseProbe.resumedAndEnded(call.start, call.id, thrown);
        }
    }

    /** For when resumptions may have gone unseen, so that a later one would end the wrong call. */
    static void forgetAll() {
        for (int bucket = 0; isInUse && bucket < BUCKETS; bucket++) {
            synchronized (LOCKS[bucket % LOCK_COUNT]) {
                LISTED[bucket] = null;
            }
        }
    }

    /** By name, because each class loader may have a Kotlin library of its own. */
    private static boolean isOfClass(Object object, String name) {
        return object.getClass().getName().equals(name);
    }

    private static boolean isResumedInLoop(Object completion) {
        Class<?> base = completion == null ? Object.class : completion.getClass();
        while (base != Object.class && base.getSuperclass() != Object.class) {
            base = base.getSuperclass();
        }
        return base.getName().equals(RESUMED_IN_LOOP);
    }

    /** Also drops the bucket's calls whose coroutines have been collected. */
    private boolean list() {
        if (!isInUse) {
            isInUse = true;
        }
        synchronized (LOCKS[hash % LOCK_COUNT]) {
            int size = 0;
            for (JvmpulseSuspendCall call = LISTED[hash % BUCKETS]; call != null;
                 call = call.next) {
                if (call.get() == null) {
                    call.unlist();
                } else {
                    size++;
                }
            }
            if (size == BUCKET_SIZE) {
                return false;
            }
            next = LISTED[hash % BUCKETS];
            LISTED[hash % BUCKETS] = this;
            return true;
        }
    }

    /** Needs the lock. Keeps `next`, for a loop that is at this call. */
    private void unlist() {
        JvmpulseSuspendCall before = LISTED[hash % BUCKETS];
        if (before == this) {
            LISTED[hash % BUCKETS] = next;
            return;
        }
        while (before != null && before.next != this) {
            before = before.next;
        }
        if (before != null) {
            before.next = next;
        }
    }

    /** True only the first time. */
    private boolean end() {
        synchronized (LOCKS[hash % LOCK_COUNT]) {
            if (hasEnded) {
                return false;
            }
            unlist();
            hasEnded = true;
            return true;
        }
    }

    private static JvmpulseSuspendCall endOneOf(Object completion, int hash) {
        synchronized (LOCKS[hash % LOCK_COUNT]) {
            for (JvmpulseSuspendCall call = LISTED[hash % BUCKETS]; call != null;
                 call = call.next) {
                if (call.hash == hash && call.get() == completion) {
                    call.unlist();
                    call.hasEnded = true;
                    return call;
                }
            }
            return null;
        }
    }

    private static native void cutShort(int id, int obstacle);
}

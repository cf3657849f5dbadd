package java.lang;

import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.concurrent.ConcurrentHashMap;

/**
 * One incoming request, as integrations report it. It is timed from begin() until it has been ended
 * and no thread is bound to it any more. It refers to none of the application's objects.
 */
final class JvmpulseRequest {
    private static final JvmpulseMemory MEMORY = JvmpulseMemory.getUnsafe();
    private static final long THREAD_ID = offsetOf(Thread.class, "tid");
    private static final long STATE = offsetOf(JvmpulseRequest.class, "state");

    // In `state`, above the number of bindings.
    private static final long ENDED = 1L << 32;
    private static final long THROWN = 1L << 33;
    private static final long REPORTED = 1L << 34;

    private static final int MAX_KEPT = 100000;
    private static final ConcurrentHashMap<Object, Key> KEPT = new ConcurrentHashMap<>();
    private static final ReferenceQueue<Object> ABANDONED = new ReferenceQueue<>();

    private static final ThreadLocal<JvmpulseRequest> CURRENT = new ThreadLocal<>();
    private static final Object NO_OUTER = new Object();

    private final long id = newId();
    private final long start = System.nanoTime();
    private volatile long state;
    // The framework orders the threads that set these, as it does for its own request.
    private JvmpulseRoute route;
    private JvmpulseRoute prefix;
    private boolean hasServlet;
    private boolean hasTemplate;
    private long traceHigh;
    private long traceLow;
    private Key key;

    private JvmpulseRequest(JvmpulseRoute route, JvmpulseRoute prefix) {
        this.route = route;
        this.prefix = prefix;
    }

    /** Starts the clock. */
    static JvmpulseRequest begin(JvmpulseRoute route) {
        return new JvmpulseRequest(route, null);
    }

    /** The same for a request that is named "GET /*" until more is known. */
    static JvmpulseRequest beginHttp(String method) {
        JvmpulseRoute prefix = JvmpulseRoute.http(method);
        return new JvmpulseRequest(prefix.then("/*"), prefix);
    }

    /** For any thread. Only the first call counts. */
    void end(boolean thrown) {
        long before;
        do {
            before = state;
            if ((before & ENDED) != 0) {
                return;
            }
        } while (
            !MEMORY.compareAndSetLong(this, STATE, before, before | ENDED | (thrown ? THROWN : 0)));
        if (key != null) {
            KEPT.remove(key, key);
        }
        reportIfDone();
    }

    /** An HTTP request also counts as thrown if its status tells of a server error. */
    void endHttp(Object thrown, int status) {
        end(thrown != null || status >= 500);
    }

    private void reportIfDone() {
        long now = state;
        if ((now & ~THROWN) == ENDED
            && MEMORY.compareAndSetLong(this, STATE, now, now | REPORTED)) {
            long javaId = MEMORY.getLong(Thread.currentThread(), THREAD_ID);
            boolean thrown = (now & THROWN) != 0;
            int endpoint = route.endpoint();
            ended(javaId, id, endpoint, start, System.nanoTime(), thrown, traceHigh, traceLow);
        }
    }

    // The name, and the trace.

    void name(JvmpulseRoute better) {
        if (better != route) {
            route = better;
            if (CURRENT.get() == this) {
                publish(this);
            }
        }
    }

    /**
     * Tells of the servlet that an HTTP request goes to. Later ones are forwards or error pages.
     */
    void servlet(String contextPath, String pattern) {
        if (hasServlet || hasTemplate || prefix == null) {
            return;
        }
        hasServlet = true;
        JvmpulseRoute context = contextPath.equals("/") ? prefix : prefix.then(contextPath);
        boolean isDefault = pattern == null || pattern.equals("/");
        prefix = !isDefault && pattern.endsWith("/*") ? context.thenPrefixOf(pattern) : context;
        name(context.thenPath(isDefault ? "/*" : pattern));
    }

    /** The same for a handler that gets all the paths which start with `path`. */
    void context(String path) {
        name(prefix.then(path));
        prefix = path.endsWith("/") ? prefix.then(path.substring(0, path.length() - 1)) : route;
    }

    boolean hasServlet() {
        return hasServlet;
    }

    /** Names an HTTP request by a template within its servlet. The first one counts. */
    void template(String template) {
        if (!hasTemplate()) {
            hasTemplate = true;
            name(prefix.thenPath(template));
        }
    }

    /** Also true of a request that can have none. */
    boolean hasTemplate() {
        return hasTemplate || prefix == null;
    }

    void trace(long high, long low) {
        traceHigh = high;
        traceLow = low;
    }

    boolean hasTrace() {
        return (traceHigh | traceLow) != 0;
    }

    // The threads that work for it.

    static JvmpulseRequest current() {
        return CURRENT.get();
    }

    /** The calling thread works for this request from now on. Returns what to pass to unbind(). */
    JvmpulseRequest bind() {
        // Only the first two steps can run out of memory, and then nothing is left to undo.
        JvmpulseRequest outer = CURRENT.get();
        publish(this);
        CURRENT.set(this);
        MEMORY.getAndAddLong(this, STATE, 1);
        return outer;
    }

    static void unbind(JvmpulseRequest outer) {
        JvmpulseRequest request = CURRENT.get();
        CURRENT.set(outer);
        publish(outer);
        if (request != null) {
            MEMORY.getAndAddLong(request, STATE, -1);
            request.reportIfDone();
        }
    }

    /** As bind(), but does nothing for null. Returns what to pass to leave(), or then null. */
    static Object enter(JvmpulseRequest request) {
        if (request == null) {
            return null;
        }
        JvmpulseRequest outer = request.bind();
        return outer != null ? outer : NO_OUTER;
    }

    static void leave(Object entered) {
        if (entered != null) {
            unbind(entered != NO_OUTER ? (JvmpulseRequest) entered : null);
        }
    }

    private static void publish(JvmpulseRequest request) {
        Thread thread = Thread.currentThread();
        long javaId = MEMORY.getLong(thread, THREAD_ID);
        Thread virtual = thread.getClass().getName().equals("java.lang.VirtualThread") ? thread
                                                                                       : null;
        if (request == null || (request.state & REPORTED) != 0) {
            setBinding(javaId, 0, 0, virtual);
        } else {
            setBinding(javaId, request.id, request.route.endpoint(), virtual);
        }
    }

    // Requests that move from thread to thread.

    /**
     * Lets keptFor() find this request until it ends. If the owner is collected first, or is used
     * for another request, this one is lost.
     */
    void keepFor(Object owner) {
        for (Reference<?> gone; (gone = ABANDONED.poll()) != null;) {
            if (KEPT.remove(gone) != null) {
                lost();
            }
        }
        if (KEPT.size() >= MAX_KEPT) {
            lost();
            return;
        }
        key = new Key(owner, this, ABANDONED);
        for (Key earlier; (earlier = KEPT.putIfAbsent(key, key)) != null;) {
            KEPT.remove(earlier, earlier);
            lost();
        }
    }

    static JvmpulseRequest keptFor(Object owner) {
        Key key = owner == null ? null : KEPT.get(new Lookup(owner));
        return key == null ? null : key.request;
    }

    /** Compares owners by identity, so that none of their code runs. */
    private static final class Key extends WeakReference<Object> {
        final int hash;
        final JvmpulseRequest request;

        Key(Object owner, JvmpulseRequest request, ReferenceQueue<Object> queue) {
            super(owner, queue);
            hash = System.identityHashCode(owner);
            this.request = request;
        }

        @Override
        public int hashCode() {
            return hash;
        }

        @Override
        public boolean equals(Object other) {
            Object owner = get();
            return other == this || (owner != null && owner == ((Key) other).get());
        }
    }

    private static final class Lookup {
        final Object owner;

        Lookup(Object owner) {
            this.owner = owner;
        }

        @Override
        public int hashCode() {
            return System.identityHashCode(owner);
        }

        @Override
        public boolean equals(Object key) {
            return owner == ((Key) key).get();
        }
    }

    private static long offsetOf(Class<?> type, String name) {
        try {
            return MEMORY.objectFieldOffset(type.getDeclaredField(name));
        } catch (NoSuchFieldException e) {
            throw new IllegalStateException(e);
        }
    }

    private static native long newId();

    /** A request of 0 unbinds the thread. */
    private static native void setBinding(long javaId, long request, int endpoint, Thread virtual);

    private static native void ended(long javaId, long request, int endpoint, long start, long end,
        boolean thrown, long traceHigh, long traceLow);

    private static native void lost();
}

package java.lang;

/**
 * What a method calls to have its arguments counted; argument_class.c is the other half.
 *
 * <p>Turning a value into text runs other code, whose arguments may be counted too. So a thread is
 * listed while it does that, and its calls are ignored meanwhile. The list holds thread ids, which
 * follow a virtual thread, and using it runs no JDK code that can be rewritten.
 */
public final class JvmpulseArguments {
    // The values of enum outcome.
    private static final int TEXT = 0;
    private static final int UNPRINTABLE = 1;
    private static final int IGNORED = 2;

    /** TALLY_UNCOUNTED_NS. */
    private static final long UNCOUNTED = 1L << 62;

    private static final int GROUPS = 1024;
    private static final int GROUP_SIZE = 8;
    private static final long[] PRINTING = new long[GROUPS * GROUP_SIZE];

    private static final JvmpulseMemory MEMORY = JvmpulseMemory.getUnsafe();
    private static final long FIRST_ELEMENT = firstElement(PRINTING);
    private static final long THREAD_ID = JvmpulseProbe.threadIdOffset();

    static {
        // Binding a native method and loading classes must not wait for a call. No argument has -1.
        count(-1, 0.1);
        count(-1, 0.1f);
        count(-1, 1L);
    }

    private JvmpulseArguments() {}

    /** Starts the clock of a method that is timed as well, after its arguments were counted. */
    public static long enter() {
        long offset = isPrinting(threadKey()) ? UNCOUNTED : 0;
        return JvmpulseProbe.enter() + offset;
    }

    public static void count(int id) {
        count(id, 'L', 0, 0, "");
    }

    public static void count(int id, boolean value) {
        count(id, 'L', 0, 0, value ? "true" : "false");
    }

    public static void count(int id, char value) {
        count(id, 'C', value, 0, null);
    }

    public static void count(int id, int value) {
        count(id, 'J', value, 0, null);
    }

    public static void count(int id, long value) {
        count(id, 'J', value, 0, null);
    }

    public static void count(int id, float value) {
        count(id, 'F', 0, value, null);
    }

    public static void count(int id, double value) {
        count(id, 'D', 0, value, null);
    }

    public static void count(int id, Object value) {
        count(id, 'L', 0, 0, value);
    }

    @SuppressWarnings("removal")
    private static void count(int id, char type, long whole, double real, Object object) {
        long thread = threadKey();
        if (isPrinting(thread)) {
            add(id, IGNORED, null);
            return;
        }
        int place = beginPrinting(thread);
        String text = null;
        if (place >= 0) {
            try {
                text = print(type, whole, real, object);
            } catch (ThreadDeath stopped) {
                throw stopped; // Thread.stop() is meant for the application.
            } catch (Throwable failure) {
                text = null;
            } finally {
                PRINTING[place] = 0; // No call, so a full stack cannot prevent it.
            }
        }
        add(id, text == null ? UNPRINTABLE : TEXT, text);
    }

    private static String print(char type, long whole, double real, Object object) {
        switch (type) {
            case 'C':
                return String.valueOf((char) whole);
            case 'J':
                return String.valueOf(whole);
            case 'F':
                return String.valueOf((float) real);
            case 'D':
                return String.valueOf(real);
            default:
                String text = String.valueOf(object);
                return text == null ? "null" : text;
        }
    }

    /** Never 0, although a thread that is attaching has no id yet. */
    private static long threadKey() {
        return MEMORY.getLong(Thread.currentThread(), THREAD_ID) + 1;
    }

    private static int firstPlace(long thread) {
        return (int) (thread & (GROUPS - 1)) * GROUP_SIZE;
    }

    private static boolean isPrinting(long thread) {
        int first = firstPlace(thread);
        for (int place = first; place < first + GROUP_SIZE; place++) {
            if (PRINTING[place] == thread) {
                return true;
            }
        }
        return false;
    }

    /** Returns the thread's place in the list, or -1 if its group is full. */
    private static int beginPrinting(long thread) {
        int first = firstPlace(thread);
        for (int place = first; place < first + GROUP_SIZE; place++) {
            if (MEMORY.compareAndSetLong(PRINTING, FIRST_ELEMENT + place * 8L, 0, thread)) {
                return place;
            }
        }
        return -1;
    }

    /** Found by search, because the type that Unsafe.arrayBaseOffset() returns varies. */
    private static long firstElement(long[] array) {
        long marker = 0x5a5a_5a5a_5a5a_5a5aL;
        array[0] = marker;
        long offset = 8;
        while (MEMORY.getLong(array, offset) != marker) {
            offset += 8;
        }
        array[0] = 0;
        return offset;
    }

    private static native void add(int id, int outcome, String text);
}

package java.lang;

/**
 * What timed methods call. It lives in the bootstrap loader and in java.lang, which every class
 * loader and module can see.
 *
 * <p>Calls are added up in native cells; tally.c describes them, and is the other half of this
 * class. Once initialised it allocates nothing and runs no JDK code that can be timed.
 */
public final class JvmpulseProbe {
    // The fields of struct cell.
    private static final int SUM = 8;
    private static final int MIN = 16;
    private static final int MAX = 24;
    private static final int THROWN = 32;
    private static final int BUCKETS = 40;

    private static final long SLOW_LEAST_NS = 1000000;
    private static final int LANE_MASK = 4095;
    private static final int FRACTION_BITS = 52;
    private static final long FRACTION_MASK = (1L << FRACTION_BITS) - 1;
    private static final long EXPONENT_BIAS = 1023;

    private static final JvmpulseMemory MEMORY = JvmpulseMemory.getUnsafe();
    private static final long THREAD_ID = threadIdOffset();

    // The fields of struct tally_layout, in order.
    private static final long DIRECTORY = layout(0);
    private static final long STRIPES = layout(1);
    private static final long LANES = layout(2);
    private static final long BUCKET_STEPS = layout(3);
    private static final long SAMPLE_TIMES = layout(4); // sampled_calls.threads, by lane.

    static {
        // Binding a native method runs JDK code, so it must not wait for a probe. No method has -1.
        addSlowly(-1, 0, 0, 0, false, false);
    }

    private JvmpulseProbe() {}

    public static long enter() {
        return System.nanoTime();
    }

    public static void returned(long start, int id) {
        add(id, start, System.nanoTime() - start, false, false);
    }

    public static void threw(long start, int id) {
        add(id, start, System.nanoTime() - start, true, false);
    }

    /** For a call that was suspended, and so has not had this thread to itself. */
    static void resumedAndEnded(long start, int id, boolean thrown) {
        add(id, start, System.nanoTime() - start, thrown, true);
    }

    private static void add(int id, long start, long nanos, boolean thrown, boolean resumed) {
        JvmpulseMemory memory = MEMORY;
        long thread = memory.getLong(Thread.currentThread(), THREAD_ID);
        long lane = thread & LANE_MASK;
        long stripe = memory.getByte(null, LANES + lane);
        long cell = memory.getLong(null, DIRECTORY + (id * STRIPES + stripe) * 8);
        long bucket = cell + BUCKETS + slot(nanos) * 8;
        // A long call may be listed as slow, and one with a sample must be matched with it.
        if (nanos <= 0 || nanos >= SLOW_LEAST_NS
            || memory.getLong(null, SAMPLE_TIMES + lane * 8) >= start || cell == 0
            || !memory.compareAndSetLong(null, cell, 0, 1)) {
            addSlowly(id, thread, start, nanos, thrown, resumed);
            return;
        }
        // No call from here on needs more stack than the one that took the lock.
        memory.putLong(null, cell + SUM, memory.getLong(null, cell + SUM) + nanos);
        if (nanos < memory.getLong(null, cell + MIN)) {
            memory.putLong(null, cell + MIN, nanos);
        }
        if (nanos > memory.getLong(null, cell + MAX)) {
            memory.putLong(null, cell + MAX, nanos);
        }
        if (thrown) {
            memory.putLong(null, cell + THROWN, memory.getLong(null, cell + THROWN) + 1);
        }
        memory.putLong(null, bucket, memory.getLong(null, bucket) + 1);
        memory.putLongRelease(null, cell, 0);
    }

    /** One more than jp_histogram_index(). Less one, a power of two falls in the bucket below. */
    private static long slot(long nanos) {
        long bits = Double.doubleToRawLongBits((double) nanos) - 1;
        long fraction = bits & FRACTION_MASK;
        long step = MEMORY.getLong(null, BUCKET_STEPS + (fraction >>> (FRACTION_BITS - 4)) * 8);
        long octave = (bits >>> FRACTION_BITS) - EXPONENT_BIAS;
        return octave * 8 + ((fraction + step) >>> FRACTION_BITS) + 1;
    }

    /** Thread.getId() can be overridden, and timed. */
    static long threadIdOffset() {
        try {
            return MEMORY.objectFieldOffset(Thread.class.getDeclaredField("tid"));
        } catch (NoSuchFieldException e) {
            throw new IllegalStateException(e);
        }
    }

    private static native long layout(int field);

    private static native void addSlowly(
        int id, long thread, long start, long nanos, boolean thrown, boolean resumed);
}

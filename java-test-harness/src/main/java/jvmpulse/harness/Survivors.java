package jvmpulse.harness;

import java.io.IOException;
import java.lang.ref.WeakReference;

/** Keeps some arrays and drops others. Waits for a line on stdin after each step. */
public final class Survivors {
    private static final int BYTES_PER_SITE = 48 << 20;
    static Object[] small;
    static Object[] large;
    static Object sink;

    private Survivors() {}

    public static void main(String[] args) throws IOException {
        // The JVM never samples the allocation buffer that this thread got before the agent began.
        arrays(1 << 10, 16 << 20);
        small = keepSmall();
        large = keepLarge();
        garbage();
        System.gc();
        freshGarbage();
        System.out.println("kept=" + BYTES_PER_SITE);
        System.in.read();

        // An array of this size is all but sure to have been sampled.
        WeakReference<Object> sampled = new WeakReference<>(large[0]);
        small = null;
        large = null;
        System.gc();
        System.out.println("collected=" + (sampled.get() == null));
        System.in.read();
    }

    private static Object[] keepSmall() {
        return arrays(1 << 10, BYTES_PER_SITE);
    }

    private static Object[] keepLarge() {
        return arrays(128 << 10, BYTES_PER_SITE);
    }

    private static void garbage() {
        for (int i = 0; i < 64; i++) {
            sink = arrays(1 << 10, 1 << 20);
        }
        sink = null;
    }

    private static void freshGarbage() {
        arrays(1 << 10, 1 << 20);
    }

    private static Object[] arrays(int size, int total) {
        Object[] arrays = new Object[total / size];
        for (int i = 0; i < arrays.length; i++) {
            arrays[i] = new byte[size - 16];
        }
        return arrays;
    }
}

package jvmpulse.harness;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;

/**
 * Usage: NativeLeaks LIBRARY MEGABYTES API... Leaks so much through each of deflater, direct,
 * unsafe and jni, while an innocent twin on the same thread takes ten times as much and gives it
 * back.
 */
public final class NativeLeaks {
    /** What zlib takes for one stream with the default settings, within a few percent. */
    private static final int DEFLATER_BYTES = 268_000;

    private static final int BLOCK_BYTES = 20_000;
    private static final int USES_PER_LEAK = 10;
    private static final List<Object> KEPT = new ArrayList<>();
    private static Object unsafe;
    private static Method allocateMemory;
    private static Method freeMemory;

    private NativeLeaks() {}

    private interface Step {
        void run() throws Exception;
    }

    public static void main(String[] args) throws Exception {
        Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = field.get(null);
        allocateMemory = unsafe.getClass().getMethod("allocateMemory", long.class);
        freeMemory = unsafe.getClass().getMethod("freeMemory", long.class);
        System.load(args[0]);
        long bytes = Long.parseLong(args[1]) << 20;
        for (int i = 2; i < args.length; i++) {
            leak(args[i], bytes);
        }
    }

    private static void leak(String api, long bytes) throws Exception {
        switch (api) {
            case "deflater":
                repeat(bytes / DEFLATER_BYTES, NativeLeaks::leakDeflater, NativeLeaks::useDeflater);
                break;
            case "direct":
                repeat(bytes / BLOCK_BYTES, NativeLeaks::leakDirect, NativeLeaks::useDirect);
                break;
            case "unsafe":
                repeat(bytes / BLOCK_BYTES, NativeLeaks::leakUnsafe, NativeLeaks::useUnsafe);
                break;
            case "jni":
                repeat(bytes / BLOCK_BYTES, NativeLeaks::leakJni, NativeLeaks::useJni);
                break;
            default:
                throw new IllegalArgumentException(api);
        }
    }

    private static void repeat(long leaks, Step leak, Step use) throws Exception {
        for (long i = 0; i < leaks; i++) {
            leak.run();
            for (int k = 0; k < USES_PER_LEAK; k++) {
                use.run();
            }
        }
    }

    private static void leakDeflater() {
        KEPT.add(new Deflater());
    }

    private static void useDeflater() {
        new Deflater().end();
    }

    private static void leakDirect() {
        KEPT.add(ByteBuffer.allocateDirect(BLOCK_BYTES));
    }

    private static void useDirect() throws Exception {
        ByteBuffer buffer = ByteBuffer.allocateDirect(BLOCK_BYTES);
        if (System.getProperty("java.version").startsWith("1.")) {
            Object cleaner =
                Class.forName("sun.nio.ch.DirectBuffer").getMethod("cleaner").invoke(buffer);
            cleaner.getClass().getMethod("clean").invoke(cleaner);
        } else {
            unsafe.getClass().getMethod("invokeCleaner", ByteBuffer.class).invoke(unsafe, buffer);
        }
    }

    private static void leakUnsafe() throws Exception {
        allocateMemory.invoke(unsafe, BLOCK_BYTES);
    }

    private static void useUnsafe() throws Exception {
        freeMemory.invoke(unsafe, allocateMemory.invoke(unsafe, BLOCK_BYTES));
    }

    private static void leakJni() {
        open(BLOCK_BYTES);
    }

    private static void useJni() {
        close(open(BLOCK_BYTES));
    }

    private static native long open(int bytes);

    private static native void close(long handle);
}

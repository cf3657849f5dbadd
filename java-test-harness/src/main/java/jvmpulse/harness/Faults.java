package jvmpulse.harness;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/**
 * Raises the faults that the JVM handles, and prints what came of them. With the argument
 * "handler" native code also handles faults of its own, and with "crash" it ends in one.
 */
public final class Faults {
    private static final int ROUNDS = 2000;
    static long sink = 1;

    private Faults() {}

    private static native void handleFaults();

    private static native int touchOwnPage();

    private static native void write(long address);

    public static void main(String[] args) throws IOException {
        System.loadLibrary("harness");
        boolean handles = args[0].equals("handler");
        if (handles) {
            handleFaults();
        }
        int nulls = 0;
        int handled = 0;
        for (int i = 0; i < ROUNDS; i++) {
            compute();
            nulls += throwsOn(i % 100 == 0 ? null : args) ? 1 : 0;
            handled = handles ? touchOwnPage() : 0;
        }
        System.out.println("nulls=" + nulls + "\nhandled=" + handled);
        System.out.println("overflow=" + overflows() + "\ncutFile=" + failsOnCutFile());
        if (args[0].equals("crash")) {
            write(0x1234);
        }
    }

    private static void compute() {
        for (int i = 0; i < 300_000; i++) {
            sink = sink * 6364136223846793005L + (sink >>> 29);
        }
    }

    private static boolean throwsOn(String[] array) {
        try {
            return array.length < 0;
        } catch (NullPointerException expected) {
            return true;
        }
    }

    private static boolean overflows() {
        try {
            return overflows();
        } catch (StackOverflowError expected) {
            return true;
        }
    }

    /** The read raises SIGBUS, and the JVM throws the error some time after it. */
    private static boolean failsOnCutFile() throws IOException {
        try (RandomAccessFile file = new RandomAccessFile("mapped", "rw")) {
            ByteBuffer mapped = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 8192);
            file.setLength(0);
            sink += mapped.get(4096);
            return file.length() < 0;
        } catch (InternalError expected) {
            return true;
        }
    }
}

package jvmpulse.harness;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/**
 * Makes memory resident on order, each kind beside as much that is reserved and never touched. A
 * line has orders such as "stacks=20", in MiB, or is "run" and a command.
 */
public final class Residents {
    private static final int MIB = 1 << 20;
    private static final List<Object> KEPT = new ArrayList<>();
    private static final long[] BLOCKS = new long[1 << 18];
    private static int blockCount;
    private static Process child;

    private Residents() {}

    private static native long malloc(int size, boolean touch);

    private static native void free(long block);

    private static native void trim();

    private static native void map(int written, int read);

    private static native void mapWithHoles(int written);

    private static native void useStack(int size);

    public static void main(String[] args) throws Exception {
        System.loadLibrary("harness");
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        int done = 0;
        for (String line; (line = in.readLine()) != null;) {
            if (line.startsWith("run ")) {
                child = new ProcessBuilder(line.substring(4).split(" ")).start();
            } else if (!line.isEmpty()) {
                for (String order : line.split(" ")) {
                    plant(order.split("=")[0], Integer.parseInt(order.split("=")[1]));
                }
            }
            System.out.println("done " + ++done + ".");
        }
    }

    private static void plant(String what, int amount) throws Exception {
        switch (what) {
            case "chunks":
                allocate(amount * MIB / 4096, 4096 - 8);
                break;
            case "crumbs":
                allocate(amount * MIB / 128, 128 - 8);
                break;
            case "free":
                freeAllButOneIn(amount);
                break;
            case "blocks":
                malloc(amount * MIB, true);
                break;
            case "untouched":
                malloc(amount * MIB, false);
                break;
            case "mapping":
                map(amount * MIB, amount * MIB);
                break;
            case "holes":
                mapWithHoles(amount * MIB);
                break;
            case "stacks":
                startThreads(amount);
                break;
            case "file":
                mapFile(amount);
                break;
            case "classes":
                defineClasses(amount);
                break;
            case "trim":
                trim();
                break;
            case "dismiss":
                child.getOutputStream().close();
                System.out.println("exitCode=" + child.waitFor());
                break;
            case "direct":
                KEPT.add(ByteBuffer.allocateDirect(amount * MIB));
                break;
            case "heap":
                for (int i = 0; i < amount * 16; i++) {
                    KEPT.add(new byte[MIB / 16]);
                }
                break;
            default:
                throw new IllegalArgumentException(what);
        }
    }

    private static void allocate(int count, int size) {
        for (int i = 0; i < count; i++) {
            BLOCKS[blockCount++] = malloc(size, true);
        }
    }

    /** Those that stay keep malloc from giving the rest back. */
    private static void freeAllButOneIn(int run) {
        for (int i = 0; i < blockCount; i++) {
            if ((blockCount - 1 - i) % run != 0) {
                free(BLOCKS[i]);
            }
        }
        blockCount = 0;
    }

    private static void startThreads(int count) throws InterruptedException {
        CountDownLatch started = new CountDownLatch(count);
        Runnable task = () -> {
            useStack(MIB);
            started.countDown();
            while (true) {
                LockSupport.park();
            }
        };
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(null, task, "deep", 2 * MIB - 65536);
            thread.setDaemon(true);
            thread.start();
        }
        started.await();
    }

    private static void mapFile(int mebibytes) throws IOException {
        try (RandomAccessFile file = new RandomAccessFile("mapped", "rw")) {
            long size = (long) mebibytes * MIB;
            file.setLength(size);
            KEPT.add(file.getChannel().map(FileChannel.MapMode.READ_ONLY, 0, size));
            MappedByteBuffer read = file.getChannel().map(FileChannel.MapMode.READ_ONLY, 0, size);
            KEPT.add(read.load());
        }
    }

    /** Each class is one method of 32 KiB, whose bytecode the JVM copies to the metaspace. */
    private static void defineClasses(int mebibytes) throws IOException {
        final class Loader extends ClassLoader {
            void define(byte[] bytes) {
                KEPT.add(defineClass(null, bytes, 0, bytes.length));
            }
        }
        Loader loader = new Loader();
        for (int i = 0; i < mebibytes * 32; i++) {
            loader.define(bulkyClass("Bulky" + i, MIB / 32 - 1024));
        }
    }

    private static byte[] bulkyClass(String name, int codeSize) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(codeSize + 256);
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeInt(0xcafebabe);
        writeShorts(out, 0, 52, 8); // The version, and the size of the constant pool.
        for (String text : new String[] {name, "java/lang/Object", "run", "()V", "Code"}) {
            out.writeByte(1);
            out.writeUTF(text);
        }
        out.write(new byte[] {7, 0, 1, 7, 0, 2}); // The class and its superclass.
        writeShorts(out, 0x21, 6, 7, 0, 0, 1); // No interface, no field and one method.
        writeShorts(out, 0x09, 3, 4, 1, 5); // It is static, and has the attribute Code.
        out.writeInt(codeSize + 12);
        writeShorts(out, 0, 0);
        out.writeInt(codeSize);
        out.write(new byte[codeSize - 1]); // nop
        out.writeByte(0xb1); // return
        writeShorts(out, 0, 0, 0);
        return bytes.toByteArray();
    }

    private static void writeShorts(DataOutputStream out, int... values) throws IOException {
        for (int value : values) {
            out.writeShort(value);
        }
    }
}

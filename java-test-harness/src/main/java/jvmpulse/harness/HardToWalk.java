package jvmpulse.harness;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.security.MessageDigest;
import java.util.zip.CRC32;

/**
 * Spends CPU where the JVM has no whole Java frame on top: in stubs, intrinsics, prologues, the
 * vDSO and system calls. Prints the nanoseconds of thread CPU time that each method took.
 */
public final class HardToWalk {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final byte[] FROM = new byte[64 * 1024];
    private static final byte[] TO = new byte[FROM.length];
    private static final Shape[] SHAPES = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7};
    private static MessageDigest digest;
    private static FileOutputStream nowhere;
    private static volatile long sink;

    private interface Shape {
        long apply(long value);
    }

    private HardToWalk() {}

    public static void main(String[] args) throws Exception {
        long nanos = Long.parseLong(args[0]) * 1_000_000;
        digest = MessageDigest.getInstance("MD5");
        nowhere = new FileOutputStream("/dev/null");
        // Only compiled code copies in a stub, and the JIT waits for a number of calls, not a time.
        for (int i = 0; i < 300; i++) {
            arrayCopies();
        }
        spend("arrayCopies", nanos, HardToWalk::arrayCopies);
        spend("checksums", nanos, HardToWalk::checksums);
        spend("digests", nanos, HardToWalk::digests);
        spend("megamorphicCalls", nanos, HardToWalk::megamorphicCalls);
        spend("clockReads", nanos, HardToWalk::clockReads);
        spend("systemCalls", nanos, HardToWalk::systemCalls);
    }

    private static void spend(String name, long nanos, Runnable work) {
        Thread.currentThread().setName(name);
        long start = THREADS.getCurrentThreadCpuTime();
        long used;
        do {
            // A busy scheduler switches threads where they read their CPU clock, so that is rare.
            for (int i = 0; i < 50; i++) {
                work.run();
            }
            used = THREADS.getCurrentThreadCpuTime() - start;
        } while (used < nanos);
        Thread.currentThread().setName("main");
        System.out.println(name + "=" + used);
    }

    private static void arrayCopies() {
        for (int i = 0; i < 500; i++) {
            System.arraycopy(FROM, i, TO, 0, FROM.length - i);
        }
    }

    private static void checksums() {
        CRC32 checksum = new CRC32();
        for (int i = 0; i < 500; i++) {
            checksum.update(FROM, 0, 16 * 1024);
        }
        sink = checksum.getValue();
    }

    private static void digests() {
        for (int i = 0; i < 500; i++) {
            digest.update(FROM, 0, 1024);
        }
    }

    private static void megamorphicCalls() {
        long value = sink;
        for (int i = 0; i < 100_000; i++) {
            value = SHAPES[i & 3].apply(value);
        }
        sink = value;
    }

    private static void clockReads() {
        long sum = 0;
        for (int i = 0; i < 20_000; i++) {
            sum += System.nanoTime();
        }
        sink = sum;
    }

    private static void systemCalls() {
        try {
            for (int i = 0; i < 2_000; i++) {
                nowhere.write(i);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}

package jvmpulse.harness;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;

/**
 * Keeps the collector and the compilers busy, then works in a library that it loads as Netty does:
 * from a temporary copy, which it deletes at once.
 */
public final class LateLibrary {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static volatile long sink;

    private LateLibrary() {}

    private static native long encode(long seed);

    public static void main(String[] args) throws IOException {
        collectGarbage();

        Path copy = Files.createTempFile(Paths.get("").toAbsolutePath(), "liblate", ".so");
        Files.copy(Paths.get(args[0]), copy, StandardCopyOption.REPLACE_EXISTING);
        System.load(copy.toString());
        Files.delete(copy);

        warmUp();
        System.out.println("measured=" + measured());
    }

    private static void collectGarbage() {
        String[] survivors = new String[200_000];
        for (int i = 0; i < survivors.length; i++) {
            survivors[i] = String.format("%x", i);
        }
        for (int i = 0; i < 10; i++) {
            System.gc();
        }
        // G1 leaves the VM thread little to do. To find the locks, that thread walks the heap.
        for (int i = 0; i < 60; i++) {
            THREADS.dumpAllThreads(false, true);
        }
        sink = survivors[survivors.length - 1].length();
    }

    /** Lasts until the agent has had time to notice the library. */
    private static void warmUp() {
        encodeFor(600_000_000L);
    }

    private static long measured() {
        return encodeFor(800_000_000L);
    }

    private static long encodeFor(long cpuNanos) {
        long start = THREADS.getCurrentThreadCpuTime();
        long used;
        do {
            sink = encode(sink);
            used = THREADS.getCurrentThreadCpuTime() - start;
        } while (used < cpuNanos);
        return used;
    }
}

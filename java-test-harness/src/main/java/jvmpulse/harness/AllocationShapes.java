package jvmpulse.harness;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Usage: AllocationShapes GAP SAMPLES. Allocates in ways that mislead HotSpot's heap sampler, all
 * to the scale of the mean gap, until each site is due that many samples. Prints each site's bytes.
 */
public final class AllocationShapes {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final Map<String, AtomicLong> BYTES = new ConcurrentHashMap<>();
    private static final int SMALL = 256;
    private static final int POOL_THREADS = 16;
    private static int gap;
    private static int samples;
    static Object sink;

    private AllocationShapes() {}

    public static void main(String[] args) throws Exception {
        gap = Integer.parseInt(args[0]);
        samples = Integer.parseInt(args[1]);
        briefThreads();
        frequentCollections();
        Tasks.start("mixed", AllocationShapes::mixedSizes).get();
        BYTES.forEach((site, bytes) -> System.out.println(site + "=" + bytes));
    }

    /** Each thread is likely to get the address of the one before, and the starter draws too. */
    private static void briefThreads() throws Exception {
        Callable<Void> brief = () -> {
            measure("briefFirst", AllocationShapes::briefFirst);
            measure("briefSecond", AllocationShapes::briefSecond);
            return null;
        };
        Tasks
            .start("starter",
                () -> {
                    for (int i = 0; i < samples / 2; i++) {
                        Tasks.start("brief", brief).get();
                        measure("betweenThreads", AllocationShapes::betweenThreads);
                    }
                    return null;
                })
            .get();
    }

    /**
     * The pool's threads have used little of their TLABs whenever a collection takes those away.
     */
    private static void frequentCollections() throws Exception {
        Phaser turns = new Phaser(POOL_THREADS + 1);
        int rounds = samples / POOL_THREADS;
        List<Future<Void>> pool = new ArrayList<>();
        for (int i = 0; i < POOL_THREADS; i++) {
            pool.add(Tasks.start("pool", () -> {
                for (int round = 0; round < rounds; round++) {
                    measure("afterCollection", AllocationShapes::afterCollection);
                    measure("beforeCollection", AllocationShapes::beforeCollection);
                    turns.arriveAndAwaitAdvance();
                    turns.arriveAndAwaitAdvance();
                }
                return null;
            }));
        }
        for (int round = 0; round < rounds; round++) {
            turns.arriveAndAwaitAdvance();
            collectYoung();
            turns.arriveAndAwaitAdvance();
        }
        for (Future<Void> thread : pool) {
            thread.get();
        }
    }

    private static void collectYoung() {
        for (long before = collections(); collections() == before;) {
            sink = new byte[400_000];
        }
    }

    private static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans()
            .stream()
            .mapToLong(collector -> collector.getCollectionCount())
            .sum();
    }

    /** With small TLABs, most of the large arrays are allocated outside them. */
    private static Void mixedSizes() {
        for (int i = 0; i < samples * 2; i++) {
            measure("smallAmongLarge", AllocationShapes::smallAmongLarge);
            measure("largeAmongSmall", AllocationShapes::largeAmongSmall);
        }
        return null;
    }

    @SuppressWarnings("deprecation") // Thread.getId's successor needs JDK 19.
    private static void measure(String name, Runnable site) {
        long thread = Thread.currentThread().getId();
        long before = THREADS.getThreadAllocatedBytes(thread);
        site.run();
        long bytes = THREADS.getThreadAllocatedBytes(thread) - before;
        BYTES.computeIfAbsent(name, key -> new AtomicLong()).addAndGet(bytes);
    }

    private static void briefFirst() {
        allocateSmall(2 * gap);
    }

    private static void briefSecond() {
        allocateSmall(2 * gap);
    }

    private static void betweenThreads() {
        allocateSmall(2 * gap);
    }

    private static void afterCollection() {
        allocateSmall(gap);
    }

    private static void beforeCollection() {
        allocateSmall(gap);
    }

    private static void smallAmongLarge() {
        allocateSmall(gap / 2);
    }

    private static void largeAmongSmall() {
        sink = new byte[gap / 2];
    }

    private static void allocateSmall(int bytes) {
        for (int i = 0; i < bytes / SMALL; i++) {
            sink = new byte[SMALL - 16];
        }
    }
}

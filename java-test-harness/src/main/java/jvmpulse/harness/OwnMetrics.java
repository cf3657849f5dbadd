package jvmpulse.harness;

import java.io.RandomAccessFile;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryMXBean;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.ThreadMXBean;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Uses memory, threads and a file, prints what the MXBeans say of that, and exits. */
public final class OwnMetrics {
    private static final int MIB = 1 << 20;
    private static final List<Object> KEPT = new ArrayList<>();

    private OwnMetrics() {}

    public static void main(String[] args) throws Exception {
        KEPT.add(new byte[32 * MIB]);
        KEPT.add(ByteBuffer.allocateDirect(3 * MIB));
        try (RandomAccessFile file = new RandomAccessFile("mapped.bin", "rw")) {
            file.write(new byte[2 * MIB]);
            KEPT.add(file.getChannel().map(FileChannel.MapMode.READ_ONLY, 0, MIB));
        }
        startThreads();
        // The first use of the beans allocates and loads much, so it comes before the readings.
        printTotals();
        List<BufferPoolMXBean> buffers =
            ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class);
        System.gc();
        for (BufferPoolMXBean pool : buffers) {
            print("buffer", pool.getName(), pool.getCount(), pool.getMemoryUsed(),
                pool.getTotalCapacity());
        }
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            print("pool", pool.getName(), pool.getType(), pool.getUsage().getMax(),
                pool.getUsage().getUsed());
        }
        for (GarbageCollectorMXBean gc : ManagementFactory.getGarbageCollectorMXBeans()) {
            print("gc", gc.getName(), gc.getCollectionCount(), gc.getCollectionTime());
        }
        printTotals();
        // If main returned, its thread would end and free the direct buffers that it caches.
        System.exit(0);
    }

    private static void startThreads() throws InterruptedException {
        CountDownLatch release = new CountDownLatch(1);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 40; i++) {
            threads.add(new Thread(() -> await(release)));
            threads.get(i).start();
        }
        release.countDown();
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private static void await(CountDownLatch latch) {
        try {
            latch.await();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    private static void printTotals() {
        MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        com.sun.management.OperatingSystemMXBean system =
            (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        System.out.println("startMillis=" + ManagementFactory.getRuntimeMXBean().getStartTime());
        System.out.println("runtimeVersion=v" + System.getProperty("java.runtime.version"));
        System.out.println("processCpuTime=" + system.getProcessCpuTime());
        System.out.println("availableProcessors=" + system.getAvailableProcessors());
        System.out.println("heapMemoryTotalUsed=" + memory.getHeapMemoryUsage().getUsed());
        System.out.println("heapMemoryCommitted=" + memory.getHeapMemoryUsage().getCommitted());
        System.out.println("heapMemoryMax=" + memory.getHeapMemoryUsage().getMax());
        System.out.println("nonHeapMemoryTotalUsed=" + memory.getNonHeapMemoryUsage().getUsed());
        System.out.println("nonHeapMemoryMax=" + memory.getNonHeapMemoryUsage().getMax());
        System.out.println("liveThreadCount=" + threads.getThreadCount());
        System.out.println("peakThreadCount=" + threads.getPeakThreadCount());
        System.out.println("totalStartedThreadCount=" + threads.getTotalStartedThreadCount());
    }

    private static void print(Object... cells) {
        for (Object cell : cells) {
            System.out.print(cell);
            System.out.print('\t');
        }
        System.out.println();
    }
}

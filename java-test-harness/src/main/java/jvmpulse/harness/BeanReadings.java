package jvmpulse.harness;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.lang.management.MemoryUsage;
import java.lang.management.ThreadMXBean;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;

/**
 * Gives each pool and collector figures of its own. Then, for each line of input, it prints what
 * the MXBeans say, as JSON with the field names of the agent's records. "reset" first resets the
 * peaks.
 */
public final class BeanReadings {
    private static final int MIB = 1 << 20;
    private static final List<Object> KEPT = new ArrayList<>();
    private static volatile Object garbage;

    private BeanReadings() {}

    public static void main(String[] args) throws Exception {
        KEPT.add(new byte[8 * MIB]);
        KEPT.add(ByteBuffer.allocateDirect(3 * MIB));
        KEPT.add(ByteBuffer.allocateDirect(5));
        try (RandomAccessFile file = new RandomAccessFile("mapped.bin", "rw")) {
            file.setLength(MIB);
            // The mapping starts at a page, so it uses more than its capacity.
            KEPT.add(file.getChannel().map(FileChannel.MapMode.READ_ONLY, 100, 1000));
        }
        for (int i = 0; i < 6000; i++) {
            garbage = new byte[1 << 14];
            if (i % 2500 == 0) {
                System.gc();
            }
        }
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        describe();
        System.out.println("ready");
        int done = 0;
        for (String order; (order = input.readLine()) != null;) {
            if (order.equals("reset")) {
                System.gc();
                for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
                    pool.resetPeakUsage();
                }
            }
            System.out.println(describe());
            System.out.println("done " + ++done + ".");
        }
    }

    private static String describe() {
        StringJoiner collectors = new StringJoiner(",", "[", "]");
        for (GarbageCollectorMXBean gc : ManagementFactory.getGarbageCollectorMXBeans()) {
            collectors.add(object("name", quote(gc.getName()), "collectionCount",
                gc.getCollectionCount(), "collectionTime", gc.getCollectionTime()));
        }
        StringJoiner pools = new StringJoiner(",", "[", "]");
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            pools.add(describe(pool));
        }
        StringJoiner buffers = new StringJoiner(",", "[", "]");
        for (BufferPoolMXBean pool : ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class)) {
            buffers.add(object("name", quote(pool.getName()), "count", pool.getCount(),
                "memoryUsed", pool.getMemoryUsed(), "totalCapacity", pool.getTotalCapacity()));
        }
        MemoryUsage heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage();
        MemoryUsage rest = ManagementFactory.getMemoryMXBean().getNonHeapMemoryUsage();
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        return object("gc", collectors, "memoryPools", pools, "bufferPools", buffers,
            "heapMemoryTotalUsed", heapUsed(heap), "heapMemoryCommitted", heap.getCommitted(),
            "heapMemoryMax", heap.getMax(), "nonHeapMemoryTotalUsed", rest.getUsed(),
            "nonHeapMemoryCommitted", rest.getCommitted(), "nonHeapMemoryMax", rest.getMax(),
            "liveThreadCount", threads.getThreadCount(), "peakThreadCount",
            threads.getPeakThreadCount(), "totalStartedThreadCount",
            threads.getTotalStartedThreadCount());
    }

    /**
     * Under G1, the total of some JDK 8 updates misses all that is newer than the last collection.
     */
    private static long heapUsed(MemoryUsage heap) {
        if (!System.getProperty("java.specification.version").equals("1.8")) {
            return heap.getUsed();
        }
        long sum = 0;
        for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
            sum += pool.getType() == MemoryType.HEAP ? pool.getUsage().getUsed() : 0;
        }
        return sum;
    }

    private static String describe(MemoryPoolMXBean pool) {
        MemoryUsage now = pool.getUsage();
        MemoryUsage peak = pool.getPeakUsage();
        return object("name", quote(pool.getName()), "type", quote(pool.getType()), "usageUsed",
            now.getUsed(), "usageCommitted", now.getCommitted(), "usageMax", now.getMax(),
            "peakUsageUsed", peak.getUsed(), "peakUsageCommitted", peak.getCommitted(),
            "peakUsageMax", peak.getMax());
    }

    private static String quote(Object text) {
        return "\"" + text + "\"";
    }

    private static String object(Object... keysAndValues) {
        StringJoiner members = new StringJoiner(",", "{", "}");
        for (int i = 0; i < keysAndValues.length; i += 2) {
            members.add(quote(keysAndValues[i]) + ":" + keysAndValues[i + 1]);
        }
        return members.toString();
    }
}

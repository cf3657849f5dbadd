package jvmpulse.harness;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Names one pooled thread as Spark and Flink do, and measures each stage on it. */
public final class PooledTasks {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final ExecutorService POOL = Executors.newSingleThreadExecutor();
    private static final Object LOCK = new Object();
    private static final List<byte[]> KEPT = new ArrayList<>();
    private static volatile byte[] sink;
    private static volatile Thread worker;

    private PooledTasks() {}

    public static void main(String[] args) throws Exception {
        try {
            if (args[0].equals("million")) {
                million();
            } else {
                stages();
            }
        } finally {
            POOL.shutdown();
        }
    }

    private static void stages() throws Exception {
        measure("stage1", taskName(1, 7), () -> burn(600)).get();
        measure("stage2", taskName(2, 0), () -> sleep(600)).get();
        Future<?> blocked;
        synchronized (LOCK) {
            blocked = measure("stage3", taskName(3, 0), PooledTasks::enter);
            while (worker.getState() != Thread.State.BLOCKED) {
                sleep(5);
            }
            sleep(500);
        }
        blocked.get();
        measure("stage4", taskName(4, 0), PooledTasks::allocate).get();
        System.gc();
        long idleSince = System.nanoTime();
        sleep(1000);
        System.out.println("idle=" + (System.nanoTime() - idleSince));

        String task = "head" + String.format("%0900d", 0) + "tail (3/4)#1";
        measure("operator", task, () -> burn(200)).get();
        measure("source", "Legacy Source Thread - " + task, () -> burn(200)).get();
        measure("helper", "OutputFlusher for " + task, () -> burn(200)).get();
    }

    private static void million() throws Exception {
        for (int i = 1; i <= 4; i++) {
            int stage = i;
            measure("stage" + stage, taskName(stage, 0), () -> {
                for (int task = 0; task < stage * 100_000; task++) {
                    Thread.currentThread().setName(taskName(stage, task));
                    sink = new byte[512];
                }
                return null;
            }).get();
        }
    }

    private static String taskName(int stage, int task) {
        return "Executor task launch worker for task " + task + ".1 in stage " + stage
            + ".2 (TID 9)";
    }

    private static Future<?> measure(String key, String threadName, Callable<?> work) {
        return POOL.submit(() -> {
            worker = Thread.currentThread();
            worker.setName(threadName);
            long wall = System.nanoTime();
            long cpu = THREADS.getCurrentThreadCpuTime();
            long bytes = THREADS.getThreadAllocatedBytes(worker.getId());
            work.call();
            bytes = THREADS.getThreadAllocatedBytes(worker.getId()) - bytes;
            cpu = THREADS.getCurrentThreadCpuTime() - cpu;
            wall = System.nanoTime() - wall;
            System.out.println(key + ".wall=" + wall + "\n" + key + ".cpu=" + cpu);
            System.out.println(key + ".alloc=" + bytes);
            return null;
        });
    }

    private static long burn(long millis) {
        long end = THREADS.getCurrentThreadCpuTime() + millis * 1_000_000;
        long bits = end;
        while (THREADS.getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 100_000; i++) {
                bits ^= bits << 13 ^ bits >>> 7;
            }
        }
        return bits;
    }

    private static Void sleep(long millis) throws InterruptedException {
        Thread.sleep(millis);
        return null;
    }

    private static int enter() {
        synchronized (LOCK) {
            return KEPT.size();
        }
    }

    private static Void allocate() {
        for (int i = 0; i < 200_000; i++) {
            sink = new byte[1024];
            if (i < 30_000) {
                KEPT.add(sink);
            }
        }
        return null;
    }
}

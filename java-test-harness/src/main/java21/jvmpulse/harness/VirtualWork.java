package jvmpulse.harness;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** Computes, allocates and waits in virtual threads, and prints what each step took. */
public final class VirtualWork {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final Object MONITOR = new Object();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final Semaphore PERMIT = new Semaphore(0);
    private static final CountDownLatch LATCH = new CountDownLatch(1);
    private static final int ARRAYS = 1 << 20;
    private static final int ARRAY_BYTES = 1024;
    private static volatile long state = 1;
    static Object sink;

    /** A thread is pinned on every JDK while it initialises a class. */
    private static final class Pinned { static final long SLEPT = sleepPinned(); }

    private static final class PinnedAtLock { static final long WAITED = lockPinned(); }

    private VirtualWork() {}

    public static void main(String[] args) throws Exception {
        System.out.println("allocate=" + start(VirtualWork::allocate).get());
        long before = carrierCpu();
        start(VirtualWork::compute).get();
        System.out.println("compute=" + (carrierCpu() - before));

        LOCK.lock();
        Map<String, Future<Long>> parks = new HashMap<>();
        parks.put("takeLock", start(VirtualWork::takeLock));
        parks.put("tryLock", start(VirtualWork::tryLock));
        parks.put("lockPinned", start(() -> PinnedAtLock.WAITED));
        parks.put("takePermit", start(VirtualWork::takePermit));
        parks.put("awaitLatch", start(VirtualWork::awaitLatch));
        List<Future<Long>> waits = new ArrayList<>();
        synchronized (MONITOR) {
            Future<Long> pinned = start(() -> Pinned.SLEPT);
            for (int i = 0; i < 3; i++) {
                waits.add(start(VirtualWork::enterMonitor));
            }
            System.out.println("sleepPinned=" + pinned.get());
        }
        LOCK.unlock();
        PERMIT.release();
        LATCH.countDown();
        for (Map.Entry<String, Future<Long>> park : parks.entrySet()) {
            System.out.println(park.getKey() + "=" + park.getValue().get());
        }
        long waited = 0;
        for (Future<Long> wait : waits) {
            waited += wait.get();
        }
        System.out.println("enterMonitor=" + waited);
    }

    private static Future<Long> start(Callable<Long> work) {
        FutureTask<Long> task = new FutureTask<>(work);
        Thread.startVirtualThread(task);
        return task;
    }

    private static long carrierCpu() {
        return Arrays.stream(THREADS.getThreadInfo(THREADS.getAllThreadIds()))
            .filter(thread -> thread != null && thread.getThreadName().startsWith("ForkJoinPool"))
            .mapToLong(thread -> THREADS.getThreadCpuTime(thread.getThreadId()))
            .sum();
    }

    /** After a yield only the innermost frames are back on the carrier's stack. */
    private static long compute() {
        for (int i = 0; i < 20; i++) {
            step();
        }
        return state;
    }

    private static void step() {
        Thread.yield();
        for (int i = 0; i < 50; i++) {
            state = CpuShares.scramble(state);
        }
    }

    private static long allocate() {
        for (int i = 0; i < ARRAYS; i++) {
            sink = new byte[ARRAY_BYTES - 16];
            if (i % 10_000 == 0) {
                Thread.yield();
            }
        }
        return (long) ARRAYS * ARRAY_BYTES;
    }

    private static long enterMonitor() {
        long start = System.nanoTime();
        synchronized (MONITOR) {
            return System.nanoTime() - start;
        }
    }

    private static long takeLock() {
        long start = System.nanoTime();
        LOCK.lock();
        return letGo(start);
    }

    private static long lockPinned() {
        long start = System.nanoTime();
        LOCK.lock();
        return letGo(start);
    }

    private static long tryLock() throws InterruptedException {
        long start = System.nanoTime();
        return LOCK.tryLock(1, TimeUnit.HOURS) ? letGo(start) : 0;
    }

    private static long letGo(long start) {
        LOCK.unlock();
        return System.nanoTime() - start;
    }

    private static long takePermit() throws InterruptedException {
        long start = System.nanoTime();
        PERMIT.acquire();
        return System.nanoTime() - start;
    }

    private static long awaitLatch() throws InterruptedException {
        long start = System.nanoTime();
        LATCH.await();
        return System.nanoTime() - start;
    }

    private static long sleepPinned() {
        long start = System.nanoTime();
        try {
            Thread.sleep(3000);
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
        return System.nanoTime() - start;
    }
}

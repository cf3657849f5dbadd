package jvmpulse.harness.hostile;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;

/**
 * Stops the world in many ways. As a hazard, it does so as fast as it can. As a program, it goes
 * through them once, with rests between, and prints when each part began.
 */
public final class StoppedWorld implements Hazard {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final Object[] KEPT = new Object[3000];
    private static volatile boolean counting;
    private static volatile long sink;

    @Override
    public void round(Random random) throws InterruptedException {
        for (int i = random.nextInt(30); i > 0; i--) {
            Hazard.require(THREADS.findMonitorDeadlockedThreads() == null, "no deadlock");
        }
        Thread.sleep(random.nextInt(200));
    }

    /** Needs -Xbatch and -XX:-UseCountedLoopSafepoints for its slow way to a safepoint. */
    public static void main(String[] args) throws Exception {
        Thread counter = prepareCounter();
        // Without its frames, a dump could end within the 10 microseconds that get no record.
        Thread deep = new Thread(() -> parkAtDepth(500), "deep");
        deep.setDaemon(true);
        deep.start();
        Class<?> edition = EditionA.class;
        byte[] classFile = Generator.bytesOf(Generator.readClassFile("EditionA"));
        Jvmti.redefine(edition, classFile);
        Thread.getAllStackTraces();
        THREADS.findDeadlockedThreads();
        collections(); // In JDK 8 and 11, loads of classes push operations out of the JVM's log.

        begin("garbage");
        for (int i = 0; i < 30_000; i++) {
            KEPT[i % KEPT.length] = new byte[4096];
            if (i % 500 == 0) {
                Thread.sleep(5);
            }
        }
        begin("full");
        // Right behind another cycle, all of ZGC's pauses can be too short to get a record.
        for (int i = 0; i < 3; i++) {
            System.gc();
            Thread.sleep(30);
        }
        begin("dumps");
        for (int i = 0; i < 3; i++) {
            Thread.getAllStackTraces();
        }
        begin("redefinition");
        Jvmti.redefine(edition, classFile);
        awaitIdleCollector();
        counter.start();
        begin("loop");
        counting = true;
        while (counting) {
            Thread.sleep(1);
        }
        Thread.sleep(10);
        THREADS.findDeadlockedThreads();
        Thread.getAllStackTraces(); // The decoy: right behind the slow one, and quickly reached.
        begin("end");
    }

    private static void begin(String part) throws InterruptedException {
        Thread.sleep(300);
        System.out.println(part.concat("=").concat(Long.toString(System.currentTimeMillis())));
        Thread.sleep(10);
    }

    /** A concurrent cycle's handshake could wait out the loop, and leave no slow safepoint. */
    private static void awaitIdleCollector() throws InterruptedException {
        long before;
        do {
            before = collections();
            Thread.sleep(300);
        } while (collections() != before);
    }

    private static long collections() {
        long count = 0;
        for (GarbageCollectorMXBean bean : ManagementFactory.getGarbageCollectorMXBeans()) {
            count += bean.getCollectionCount();
        }
        return count;
    }

    private static void parkAtDepth(int frames) {
        if (frames > 0) {
            parkAtDepth(frames - 1);
        }
        while (true) {
            LockSupport.park();
        }
    }

    private static Thread prepareCounter() {
        for (int i = 0; i < 30_000; i++) {
            sink = count(1000);
        }
        return new Thread(() -> {
            while (!counting) {
                LockSupport.parkNanos(5_000_000);
            }
            counting = false;
            sink = count(100_000_000);
        }, "counter");
    }

    private static long count(int steps) {
        long value = 1;
        for (int i = 0; i < steps; i++) {
            value = (value ^ value >>> 7) * 31 + i;
        }
        return value;
    }
}

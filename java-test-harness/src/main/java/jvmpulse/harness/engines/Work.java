package jvmpulse.harness.engines;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;

/** Runs the named loads in turn, and prints what each measured. Times are nanoseconds of CPU. */
public final class Work {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final long MILLI = 1_000_000;
    private static volatile long sink = 1;
    private static volatile Object kept;
    private static long lightNanos = 300 * MILLI;

    private Work() {}

    public static void main(String[] args) throws Exception {
        for (String load : args) {
            Work.class.getDeclaredMethod(load).invoke(null);
        }
    }

    static void shares() throws InterruptedException {
        Thread other = start(Work::light);
        heavy();
        other.join();
    }

    /** Under itimer, a thread's last sample can come 70 ms before its end. */
    static void longShares() throws InterruptedException {
        lightNanos *= 3;
        shares();
    }

    private static void heavy() {
        print("heavy", burn(3 * lightNanos));
    }

    private static void light() {
        print("light", burn(lightNanos));
    }

    /** The JVM's many threads can round to 50 ms in all, which must be a small part of this. */
    static void garbage() {
        Map<Integer, String> live = new TreeMap<>();
        for (int i = 0; i % 100_000 != 0 || cpu() < 1100 * MILLI; i++) {
            String text = String.format("%x-%s", i, i % 7);
            live.put(i % 150_000, Pattern.compile("[a-c]+").matcher(text).replaceAll("_"));
            if (i % 100_000 == 0) {
                System.gc();
            }
        }
        kept = live;
    }

    static void shortThreads() throws InterruptedException {
        AtomicLong total = new AtomicLong();
        for (int i = 0; i < 3000; i++) {
            start(() -> total.addAndGet(brief())).join();
        }
        print("brief", total.get());
    }

    private static long brief() {
        return burn(MILLI / 2);
    }

    /** A thousand threads work, and stay while the program takes most of 256 descriptors. */
    static void crowd() throws InterruptedException, IOException {
        Phaser phases = new Phaser(1);
        List<Thread> threads = new ArrayList<>();
        AtomicLong total = new AtomicLong();
        for (int i = 0; i < 1000; i++) {
            // On a busy machine a thread can miss the ticks of its last 16 ms.
            long nanos = (i % 40 == 0 ? 160 : 1) * MILLI;
            phases.register();
            threads.add(start(() -> {
                phases.arriveAndAwaitAdvance();
                total.addAndGet(inCrowd(nanos));
                phases.arriveAndAwaitAdvance();
                phases.arriveAndAwaitAdvance();
            }));
            threads.get(i).setName(i % 40 == 0 ? "long" : "short");
        }
        phases.arriveAndAwaitAdvance();
        phases.arriveAndAwaitAdvance();
        List<FileInputStream> files = new ArrayList<>();
        while (files.size() < 235) {
            files.add(new FileInputStream("/dev/null"));
        }
        for (FileInputStream file : files) {
            file.close();
        }
        phases.arriveAndAwaitAdvance();
        for (Thread thread : threads) {
            thread.join();
        }
        print("opened", files.size());
        print("inCrowd", total.get());
    }

    private static long inCrowd(long nanos) {
        return burn(nanos);
    }

    /** Threads that no sample reaches work for less than a tick, and are alive at the exit. */
    static void lingerers() {
        Phaser worked = new Phaser(1);
        for (int i = 0; i < 1000; i++) {
            worked.register();
            Thread thread = new Thread(() -> {
                Natives.blockSignals();
                burn(MILLI);
                worked.arrive();
                while (true) {
                    LockSupport.park();
                }
            });
            thread.setDaemon(true);
            thread.start();
        }
        worked.arriveAndAwaitAdvance();
        heavy();
    }

    /** Stays out of the kernel for so long that the thread gives up its perf events. */
    static void quiet() {
        for (long end = System.nanoTime() + 5000 * MILLI; System.nanoTime() < end;) {
            sink++;
        }
    }

    /** Kernel and user time alternate faster than the kernel ticks. */
    static void systemCalls() {
        long inKernel = 0;
        long inJava = 0;
        // Only ticks tell whose the kernel's time is, and a busy machine gives a thread few.
        while (inKernel + inJava < 4500 * MILLI) {
            long before = cpu();
            Natives.readZeros(10);
            inKernel += cpu() - before;
            inJava += betweenCalls();
        }
        print("readZeros", inKernel);
        print("betweenCalls", inJava);
    }

    private static long betweenCalls() {
        return burn(100_000 + (sink & 0x3ffff));
    }

    /** Past the guard zones, this leaves room for a signal but not for a walk of the stack. */
    static void stackEnd() throws InterruptedException {
        Thread deep = start(() -> {
            while (cpu() < 300 * MILLI) {
                Natives.spinNearStackEnd(24 << 10);
            }
            print("deep", cpu());
        });
        deep.join();
    }

    /** When interpreted, calls into the JVM from so deep that a sample outlasts a kernel tick. */
    static void dearSamples() throws InterruptedException {
        Thread dear = new Thread(null, () -> allocateAtDepth(16_000), "dear", 64 << 20);
        dear.start();
        dear.join();
    }

    private static void allocateAtDepth(int frames) {
        if (frames > 0) {
            allocateAtDepth(frames - 1);
            return;
        }
        while (cpu() < 2500 * MILLI) {
            for (int i = 0; i < 1000; i++) {
                kept = new int[2][2];
            }
        }
        print("dear", cpu());
    }

    static void polls() {
        print("interrupted", Natives.countInterruptedPolls(15_000));
    }

    static void forks() throws IOException {
        long[] heap = new long[64 << 20];
        for (int i = 0; i < heap.length; i += 512) {
            heap[i] = i;
        }
        kept = heap;
        burn(200 * MILLI);
        int clean = 0;
        for (int i = 0; i < 5; i++) {
            int child = Natives.forkStoppedChild();
            boolean inherited = holdsPerfEvent(child);
            clean += Natives.finishChild(child) == 0 && !inherited ? 1 : 0;
        }
        print("cleanChildren", clean);
    }

    private static boolean holdsPerfEvent(int pid) throws IOException {
        boolean found = false;
        for (File link : new File("/proc/" + pid + "/fd").listFiles()) {
            found |= Files.readSymbolicLink(link.toPath()).toString().contains("perf_event");
        }
        return found;
    }

    static void ownHandlers() {
        Natives.claimSignals();
        burn(900 * MILLI);
        print("foreignAtFirst", Natives.takeForeignSignals());
        light();
        print("own", Natives.raiseOwnSignals());
        print("foreignLater", Natives.takeForeignSignals());
    }

    /** Eight threads work in short turns, and after each turn the agent loses its signal. */
    static void takenSignals() throws InterruptedException {
        int turns = 12;
        Phaser pauses = new Phaser(8) {
            @Override
            protected boolean onAdvance(int phase, int parties) {
                Natives.takeAgentSignal();
                return false;
            }
        };
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            String name = "turns-" + (char) ('s' + i);
            threads.add(new Thread(() -> {
                for (int turn = 0; turn < turns; turn++) {
                    burn(25 * MILLI);
                    pauses.arriveAndAwaitAdvance();
                }
                burn(500 * MILLI);
                print(name, cpu());
            }, name));
        }
        threads.forEach(Thread::start);
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private static Thread start(Runnable task) {
        Thread thread = new Thread(task);
        thread.start();
        return thread;
    }

    private static long burn(long nanos) {
        long start = cpu();
        long used;
        do {
            long state = sink;
            for (int i = 0; i < 20_000; i++) {
                state ^= state << 13;
                state ^= state >>> 7;
                state ^= state << 17;
            }
            sink = state;
            used = cpu() - start;
        } while (used < nanos);
        return used;
    }

    private static long cpu() {
        return THREADS.getCurrentThreadCpuTime();
    }

    private static void print(String key, long value) {
        System.out.println(key + "=" + value);
    }
}

package jvmpulse.harness;

import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;

/**
 * One thread spins alone, and then a given number spin at once. For each of the two parts it prints
 * the threads' elapsed time, and their time on a CPU.
 */
public final class Starved {
    private static final long NANOS = 2_000_000_000L;
    private static volatile long sink = 1;

    private Starved() {}

    public static void main(String[] args) throws Exception {
        ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        run("alone", 1);
        run("crowded", Integer.parseInt(args[0]));
    }

    private static void run(String name, int threads) throws Exception {
        List<Future<long[]>> spins = new ArrayList<>();
        for (int i = 0; i < threads; i++) {
            spins.add(Tasks.start(name, Starved::spin));
        }
        long elapsed = 0;
        long cpu = 0;
        for (Future<long[]> spin : spins) {
            elapsed += spin.get()[0];
            cpu += spin.get()[1];
        }
        System.out.println(name + "=" + elapsed);
        System.out.println(name + "Cpu=" + cpu);
    }

    private static long[] spin() {
        long start = System.nanoTime();
        while (System.nanoTime() - start < NANOS) {
            sink = CpuShares.scramble(sink);
        }
        long cpu = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        return new long[] {System.nanoTime() - start, cpu};
    }
}

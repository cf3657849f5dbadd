package jvmpulse.harness;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Renames its own thread many times, and prints the CPU time that this took. */
public final class Renames {
    private Renames() {}

    public static void main(String[] args) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        String name = new String(new char[20_000]).replace('\0', 'x');
        long start = threads.getCurrentThreadCpuTime();
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            Thread.currentThread().setName(name);
        }
        System.out.println("cpuNanos=" + (threads.getCurrentThreadCpuTime() - start));
    }
}

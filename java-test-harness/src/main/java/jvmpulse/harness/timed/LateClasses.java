package jvmpulse.harness.timed;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Loads and links the classes that its arguments name, and prints the CPU time that this took. */
public final class LateClasses {
    private LateClasses() {}

    public static void main(String[] args) throws ClassNotFoundException {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long start = threads.getCurrentThreadCpuTime();
        for (String name : args) {
            Class.forName(name);
        }
        System.out.println("cpuNanos=" + (threads.getCurrentThreadCpuTime() - start));
    }
}

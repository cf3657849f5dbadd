package jvmpulse.harness;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.security.ProtectionDomain;

/** Counts its calls and CPU time beside another tool. As a Java agent, it retransforms itself. */
public final class Neighbour {
    private static volatile int transformations;
    private static volatile Object kept;

    private Neighbour() {}

    public static void premain(String options, Instrumentation instrumentation) {
        instrumentation.addTransformer(new ClassFileTransformer() {
            @Override
            public byte[] transform(ClassLoader loader, String name, Class<?> redefined,
                ProtectionDomain domain, byte[] bytes) {
                if (redefined != Neighbour.class) {
                    return null;
                }
                transformations++;
                return bytes.clone();
            }
        }, true);
        Tasks.start("retransformer", () -> {
            while (true) {
                instrumentation.retransformClasses(Neighbour.class);
                Thread.sleep(20);
            }
        });
    }

    public static void main(String[] args) throws Exception {
        Tasks.start("measured", Neighbour::measure).get();
        System.out.println("transformations=" + transformations);
    }

    private static Void measure() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long calls = 0;
        for (; threads.getCurrentThreadCpuTime() < 700_000_000; calls++) {
            work(calls);
        }
        System.out.println("calls=" + calls);
        System.out.println("cpuNanos=" + threads.getCurrentThreadCpuTime());
        return null;
    }

    private static void work(long noise) {
        for (int i = 0; i < 50_000; i++) {
            noise = noise * 6364136223846793005L + (noise >>> 29);
        }
        kept = new IllegalStateException();
        kept = new byte[4096 + (int) (noise & 1)];
    }
}

package jvmpulse.harness;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.function.LongSupplier;

/**
 * Burns CPU behind a lambda, reflection, a proxy and a method handle, then sleeps, and prints the
 * nanoseconds that each took. The first argument shifts the numbers in the names of generated
 * classes. The second is the milliseconds to burn in straggle().
 */
public final class Indirect {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final long NANOS = 400_000_000L;
    private static final Class<?>[] SPARE_INTERFACES = {
        Runnable.class, Cloneable.class, Comparable.class};
    private static volatile long sink = 1;

    private Indirect() {}

    public static void main(String[] args) throws Throwable {
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            InvocationHandler idle = i % 2 == 0 ? (self, method, values)
                -> null
                : (self, method, values) -> self;
            proxy(SPARE_INTERFACES[i], idle);
        }
        LongSupplier lambda = () -> byLambda();
        LongSupplier proxy =
            (LongSupplier) proxy(LongSupplier.class, (self, method, values) -> byProxy());
        MethodHandle handle = MethodHandles.lookup().findStatic(
            Indirect.class, "byHandle", MethodType.methodType(long.class));

        System.out.println("byLambda=" + lambda.getAsLong());
        System.out.println(
            "byReflection=" + Indirect.class.getDeclaredMethod("byReflection").invoke(null));
        System.out.println("byProxy=" + proxy.getAsLong());
        System.out.println("byHandle=" + (long) handle.invokeExact());
        System.out.println("straggle=" + straggle(Long.parseLong(args[1])));
        System.out.println("rest=" + rest());
    }

    private static Object proxy(Class<?> type, InvocationHandler handler) {
        return Proxy.newProxyInstance(
            Indirect.class.getClassLoader(), new Class<?>[] {type}, handler);
    }

    private static long byLambda() {
        return burn(NANOS);
    }

    static long byReflection() {
        return burn(NANOS);
    }

    private static long byProxy() {
        return burn(NANOS);
    }

    static long byHandle() {
        return burn(NANOS);
    }

    private static long straggle(long millis) {
        return burn(millis * 1_000_000);
    }

    private static long rest() throws InterruptedException {
        long start = System.nanoTime();
        Thread.sleep(1000);
        return System.nanoTime() - start;
    }

    private static long burn(long nanos) {
        long start = THREADS.getCurrentThreadCpuTime();
        long used = 0;
        while (used < nanos) {
            sink = CpuShares.scramble(sink);
            used = THREADS.getCurrentThreadCpuTime() - start;
        }
        return used;
    }
}

package jvmpulse.harness;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.function.LongConsumer;

/**
 * Burns CPU behind a lambda, reflection, a proxy and a method handle. It first generates as many
 * other classes as its argument says, so that the JVM numbers these differently.
 */
public final class GeneratedFrames {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final long BURN_NANOS = 100_000_000L;
    /** Enough for the JVM to settle on the classes that it calls through. */
    private static final int WARM_UP_CALLS = 500;
    private static volatile long sink = 1;

    private GeneratedFrames() {}

    public static void main(String[] args) throws Throwable {
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            newProxy(new URLClassLoader(new URL[0])).accept(0);
        }
        LongConsumer lambda = nanos -> burn(nanos);
        Method method = GeneratedFrames.class.getDeclaredMethod("burn", long.class);
        LongConsumer proxy = newProxy(GeneratedFrames.class.getClassLoader());
        MethodHandle handle = MethodHandles.lookup().findStatic(
            GeneratedFrames.class, "burn", MethodType.methodType(void.class, long.class));
        for (int call = 0; call <= WARM_UP_CALLS; call++) {
            long nanos = call == WARM_UP_CALLS ? BURN_NANOS : 0;
            viaLambda(lambda, nanos);
            viaReflection(method, nanos);
            viaProxy(proxy, nanos);
            viaHandle(handle, nanos);
        }
        System.out.println(proxy.getClass().getName());
    }

    private static LongConsumer newProxy(ClassLoader loader) {
        Class<?>[] interfaces = {LongConsumer.class};
        return (LongConsumer) Proxy.newProxyInstance(loader, interfaces, (self, method, args) -> {
            burn((Long) args[0]);
            return null;
        });
    }

    private static void viaLambda(LongConsumer lambda, long nanos) {
        lambda.accept(nanos);
    }

    private static void viaReflection(Method method, long nanos) throws Exception {
        method.invoke(null, nanos);
    }

    private static void viaProxy(LongConsumer proxy, long nanos) {
        proxy.accept(nanos);
    }

    private static void viaHandle(MethodHandle handle, long nanos) throws Throwable {
        handle.invokeExact(nanos);
    }

    static void burn(long nanos) {
        long end = THREADS.getCurrentThreadCpuTime() + nanos;
        while (nanos > 0 && THREADS.getCurrentThreadCpuTime() < end) {
            sink = CpuShares.scramble(sink);
        }
    }
}

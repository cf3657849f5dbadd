package jvmpulse.harness.generated;

import com.google.inject.Guice;
import com.google.inject.matcher.Matchers;
import java.lang.reflect.Proxy;
import java.util.UUID;
import javassist.util.proxy.ProxyFactory;
import net.bytebuddy.ByteBuddy;
import net.bytebuddy.implementation.SuperMethodCall;
import net.bytebuddy.matcher.ElementMatchers;

/**
 * Sleeps beneath classes of real generators, and under thread names that hold a UUID. The argument
 * is how many other classes and hash codes come first, which shifts the numbers in their names.
 */
public final class Proxied {
    private Proxied() {}

    public static class Orders implements Runnable {
        @Override
        public void run() {
            pause(200);
        }
    }

    /** The number is part of its name. */
    public static final class Proxy2 extends Orders {
        @Override
        public void run() {
            pause(200);
        }
    }

    static void pause(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    private static Runnable byGuice() {
        return Guice
            .createInjector(binder
                -> binder.bindInterceptor(
                    Matchers.only(Orders.class), Matchers.any(), call -> call.proceed()))
            .getInstance(Orders.class);
    }

    private static Runnable byByteBuddy() throws ReflectiveOperationException {
        return new ByteBuddy()
            .subclass(Orders.class)
            .method(ElementMatchers.named("run"))
            .intercept(SuperMethodCall.INSTANCE)
            .make()
            .load(Orders.class.getClassLoader())
            .getLoaded()
            .getConstructor()
            .newInstance();
    }

    private static Runnable byJavassist() throws ReflectiveOperationException {
        ProxyFactory factory = new ProxyFactory();
        factory.setSuperclass(Orders.class);
        return (Runnable) factory.create(new Class<?>[ 0 ], new Object[0],
            (self, method, proceed, args) -> proceed.invoke(self));
    }

    private static Object byJdk(Class<?> type) {
        return Proxy.newProxyInstance(
            Proxied.class.getClassLoader(), new Class<?>[] {type}, (self, method, args) -> {
                new Orders().run();
                return null;
            });
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        Class<?>[] others = {Comparable.class, Iterable.class, AutoCloseable.class};
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            System.identityHashCode(byJdk(others[i]));
        }
        Runnable[] all = {(Runnable) byJdk(Runnable.class), byGuice(), byByteBuddy(), byJavassist(),
            new Proxy2()};
        for (int i = 0; i < all.length; i++) {
            System.out.println("class." + i + "=" + all[i].getClass().getName());
            all[i].run();
        }
        for (int i = 0; i < 20; i++) {
            Thread.currentThread().setName("query_" + UUID.randomUUID());
            pause(20);
        }
        Thread.currentThread().setName("facade-decade");
        pause(200);
    }
}

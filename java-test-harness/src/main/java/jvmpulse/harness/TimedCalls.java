package jvmpulse.harness;

import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.function.Function;

/** Calls the methods of Timed a known number of times. The argument is the calls per thread. */
public final class TimedCalls {
    private static final int THREADS = 8;

    private TimedCalls() {}

    public static class Base {
        Base(StringBuilder unused) {}
    }

    public static final class Timed extends Base implements Function<String, Integer> {
        static final long LOADED_AT = System.nanoTime();

        Timed(int number) {
            super(new StringBuilder(number % 2 == 0 ? "even" : "odd"));
            if (number < 0) {
                throw new IllegalArgumentException();
            }
        }

        static void sleep(long millis) throws InterruptedException {
            Thread.sleep(millis);
        }

        static int fibonacci(int n) {
            return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
        }

        static void throwIfOdd(int number) {
            if (number % 2 == 1) {
                throw new IllegalStateException();
            }
        }

        static void passOn(int number) {
            throwIfOdd(number);
        }

        static void swallow(int number) {
            try {
                passOn(number);
            } catch (IllegalStateException expected) {
                return;
            }
        }

        static long hot(long value) {
            return value * 31 + 7;
        }

        public static int overloaded(int value) {
            return value;
        }

        static double overloaded(double value, long[] unused) {
            return value;
        }

        synchronized long branchy(long total, int selector) {
            for (int i = 0; i < selector; i++) {
                switch (i) {
                    case 0:
                    case 1:
                        total++;
                        break;
                    case 2:
                        if (selector == 3) {
                            return -total;
                        }
                        break;
                    default:
                        total += 10;
                }
                synchronized (this) {
                    switch (selector * 1000) {
                        case 1000:
                            return 77;
                        case 9000:
                            total *= 2;
                            break;
                        default:
                    }
                }
            }
            return total;
        }

        static String whereAmI() {
            StackTraceElement[] stack = new Throwable().getStackTrace();
            return stack[0] + " " + stack[1];
        }

        @Override
        public Integer apply(String text) {
            return text.length();
        }

        static void neverCalled() {}
    }

    public static void main(String[] args) throws Exception {
        for (long millis = 50; millis <= 150; millis += 50) {
            long start = System.nanoTime();
            Timed.sleep(millis);
            System.out.println("slept." + millis + "=" + (System.nanoTime() - start));
        }
        long result = Timed.fibonacci(15) + callEveryShape();
        result += callFromThreads(Integer.parseInt(args[0]));
        result += callInIsolatedLoader();
        System.out.println("result=" + result);
        System.out.println("stack=" + Timed.whereAmI());
    }

    private static long callEveryShape() {
        long result = 0;
        Map<Integer, Integer> map = new HashMap<>();
        for (int i = 0; i < 10; i++) {
            Timed timed = new Timed(i);
            Function<String, Integer> throughBridge = timed;
            result += timed.branchy(i, i) + throughBridge.apply("four") + Timed.overloaded(i);
            result += (long) Timed.overloaded(i, null);
            Timed.swallow(i);
            map.replace(i, i, i);
        }
        try {
            new Timed(-1);
        } catch (IllegalArgumentException expected) {
            result++;
        }
        return result;
    }

    private static long callFromThreads(int calls) throws Exception {
        List<Future<Long>> results = new ArrayList<>();
        for (int thread = 0; thread < THREADS; thread++) {
            results.add(Tasks.start("caller-" + thread, () -> callHot(calls)));
        }
        long total = 0;
        for (Future<Long> result : results) {
            total += result.get();
        }
        return total;
    }

    static long callHot(int calls) {
        long value = 0;
        for (int i = 0; i < calls; i++) {
            value = Timed.hot(value);
        }
        return value;
    }

    /** A second copy of Timed, in a loader that sees nothing of the class path's. */
    private static int callInIsolatedLoader() throws Exception {
        URL[] path = {TimedCalls.class.getProtectionDomain().getCodeSource().getLocation()};
        try (URLClassLoader loader = new URLClassLoader(path, null)) {
            Class<?> copy = loader.loadClass(Timed.class.getName());
            return (Integer) copy.getMethod("overloaded", int.class).invoke(null, 5);
        }
    }
}

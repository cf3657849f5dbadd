package jvmpulse.harness;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Makes calls with known arguments: "known", or "threads" or "virtual" and a number. */
public final class Arguments {
    private static final int THREADS = 8;

    private Arguments() {}

    static final class Target {
        Target(long wide, String name) {}

        static void all(boolean z, byte b, char c, short s, int i, long j, float f, double d,
            int[][] array, Object object) {}

        int instance(double wide, int value) {
            while (value > 3) {
                value--;
            }
            switch (value) {
                case 1:
                    return 10;
                case 2:
                    return 20;
                default:
                    throw new IllegalArgumentException();
            }
        }

        static void overloaded() {}

        static void overloaded(int value) {}

        static void overloaded(String value) {}

        static void awkward(Object value) {}

        static void slow(Object value) {}

        static void many(int value) {}

        static void hot(Object value) {}
    }

    private static Object printing(Callable<String> text) {
        return new Object() {
            @Override
            public String toString() {
                try {
                    return text.call();
                } catch (Exception e) {
                    throw new IllegalStateException(e);
                }
            }
        };
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("known")) {
            callPlainly();
            callAwkwardly();
        } else if (args[0].equals("threads")) {
            callAcrossWindows(Long.parseLong(args[1]));
        } else {
            callFromVirtualThreads(Integer.parseInt(args[1]));
        }
    }

    private static void callPlainly() {
        Target.all(true, (byte) -8, '\u00e9', (short) -300, 7, Long.MIN_VALUE, 0.1f, 1e-7, null,
            Thread.State.NEW);
        Target target = new Target(5, "made");
        int sum = 0;
        for (int value : new int[] {1, 2, 2, 9}) {
            try {
                sum += target.instance(0.5, value);
            } catch (IllegalArgumentException e) {
                sum += 100;
            }
        }
        System.out.println("sum=" + sum);
        Target.overloaded();
        Target.overloaded(1);
        Target.overloaded("1");
        for (int value = 0; value < 1200; value++) {
            Target.many(value % 600);
        }
        new HashMap<Object, Object>().replace(printing(() -> {
            new HashMap<Object, Object>().replace("inner", "");
            return "outer";
        }),
            "");
    }

    private static void callAwkwardly() {
        Target.awkward(printing(() -> { throw new Exception(); }));
        Target.awkward(new Object() {
            @Override
            public String toString() {
                return toString();
            }
        });
        Target.awkward(printing(() -> null));
        Target.awkward(printing(() -> String.join("", Collections.nCopies(1000, pad(1000)))));
        Target.awkward(pad(256));
        Target.awkward(pad(255) + "\ud83d\ude00");
        Target.awkward("\"<b>\n\ud83d\ude00");
        Target.awkward(":other");

        long began = System.nanoTime();
        Target.slow(printing(() -> {
            Target.slow("inner");
            Thread.sleep(200);
            return "outer";
        }));
        System.out.println("slowNanos=" + (System.nanoTime() - began));
    }

    private static String pad(int length) {
        return new String(new char[length]).replace('\0', 'x');
    }

    /** Each thread passes 0 to 3 in turn. Prints how often each was passed. */
    private static void callAcrossWindows(long millis) throws Exception {
        long end = System.nanoTime() + millis * 1_000_000;
        List<Future<Long>> results = new ArrayList<>();
        for (int thread = 0; thread < THREADS; thread++) {
            results.add(Tasks.start("caller", () -> {
                long rounds = 0;
                for (; System.nanoTime() < end || System.in.available() == 0; rounds++) {
                    for (int value = 0; value < 4; value++) {
                        Target.hot(value);
                    }
                }
                return rounds;
            }));
        }
        long rounds = 0;
        for (Future<Long> result : results) {
            rounds += result.get();
        }
        System.out.println("rounds=" + rounds);
    }

    /** Each thread leaves its carrier inside toString, and calls the method again from there. */
    private static void callFromVirtualThreads(int count) throws Exception {
        ExecutorService executor =
            (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                .invoke(null);
        Object value = printing(() -> {
            Thread.sleep(2);
            Target.hot("inner");
            return "outer";
        });
        List<Future<?>> results = new ArrayList<>();
        for (int thread = 0; thread < count; thread++) {
            results.add(executor.submit(() -> Target.hot(value)));
        }
        for (Future<?> result : results) {
            result.get();
        }
    }
}

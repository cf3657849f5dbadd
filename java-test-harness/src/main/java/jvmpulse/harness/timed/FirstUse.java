package jvmpulse.harness.timed;

import java.io.File;
import java.net.URL;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntUnaryOperator;

/**
 * Loads copies of a class without linking them. As soon as timing is switched on, eight threads
 * make the first use of each. After a line of input, each copy is called once more and throws.
 * The arguments are the class's folder, its name and the number of copies.
 */
public final class FirstUse {
    private static final int THREADS = 8;

    private FirstUse() {}

    public static void main(String[] args) throws Exception {
        URL folder = new File(args[0]).toURI().toURL();
        List<Class<?>> copies = new ArrayList<>();
        for (int i = Integer.parseInt(args[2]); i > 0; i--) {
            copies.add(new CopyingLoader(folder, false).loadClass(args[1]));
        }
        ExecutorService pool = Executors.newFixedThreadPool(THREADS);
        List<Future<Integer>> sums = new ArrayList<>();
        for (int thread = 0; thread < THREADS; thread++) {
            int first = thread * copies.size() / THREADS;
            sums.add(pool.submit(() -> useAllOnceTimed(copies, first)));
        }
        pool.shutdown();
        System.out.println("ready");
        int total = 0;
        for (Future<Integer> sum : sums) {
            total += sum.get();
        }
        System.out.println("total=" + total);
        System.in.read();
        for (Class<?> copy : copies) {
            try {
                call(copy, -1);
            } catch (IllegalArgumentException expected) {
                continue;
            }
        }
    }

    private static int useAllOnceTimed(List<Class<?>> copies, int first) throws Exception {
        while (!isTimed()) {
            Thread.sleep(1);
        }
        int sum = 0;
        for (int i = 0; i < copies.size(); i++) {
            sum += call(copies.get((first + i) % copies.size()), 1);
        }
        return sum;
    }

    /** The agent defines this class just before it retransforms any other. */
    private static boolean isTimed() {
        try {
            Class.forName("java.lang.JvmpulseProbe", false, null);
            return true;
        } catch (ClassNotFoundException e) {
            return false;
        }
    }

    private static int call(Class<?> copy, int value) throws Exception {
        return ((IntUnaryOperator) copy.getConstructor().newInstance()).applyAsInt(value);
    }
}

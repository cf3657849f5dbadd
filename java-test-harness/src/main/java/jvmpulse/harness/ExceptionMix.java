package jvmpulse.harness;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Future;

/**
 * Argument: the number of exceptions in a storm. Makes rare ones in its midst, and then some of
 * each sort that the profile cannot see. Prints how many of each, and some stack traces.
 */
public final class ExceptionMix {
    private static final int RARE = 50;
    private static final int FEW = 20;
    private static final String SECRET = "password-".concat("hunter2");
    private static volatile Object sink;

    private ExceptionMix() {}

    static class Common extends RuntimeException {
        private static final long serialVersionUID = 1;

        Common() {
            this(SECRET);
        }

        Common(String message) {
            super(message);
        }
    }

    static final class Rare extends Common { private static final long serialVersionUID = 1; }

    static final class Wrapping extends Common {
        private static final long serialVersionUID = 1;

        Wrapping() {
            initCause(new Rare());
        }
    }

    static final class Stackless extends RuntimeException {
        private static final long serialVersionUID = 1;

        Stackless() {
            super(null, null, false, false);
        }
    }

    static final class Unfilled extends RuntimeException {
        private static final long serialVersionUID = 1;

        @Override
        public Throwable fillInStackTrace() {
            return this;
        }
    }

    static final class Order {
        Order() {
            sink = new Common();
        }
    }

    /** The two differ in nothing but their class, and are called from the same place. */
    static final class StormCaller implements Runnable {
        @Override
        public void run() {
            descend(40);
        }
    }

    static final class RareCaller implements Runnable {
        @Override
        public void run() {
            descend(40);
        }
    }

    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[0]);
        Future<Long> other = Tasks.start("other", () -> storm(count / 2));
        System.out.println("nanosEach=" + (storm(count / 2) + other.get()) / count);
        System.out.println("storm=" + count + "\nrare=" + 2 * RARE + "\nfew=" + FEW);
        Runnable[] callers = {new RareCaller(), new StormCaller()};
        settleClasses();
        for (int i = 0; i < RARE * 400; i++) {
            callers[Math.min(i % 400, 1)].run();
        }
        System.out.println("rareCaller=" + RARE + "\nstormCaller=" + RARE * 399);
        for (int i = 0; i < FEW; i++) {
            sink = new Order();
            wrap();
            makeUnseen();
            rethrow(new Rare());
        }
        dereferenceNull();
        System.out.println("overflowed=" + (overflow() > 100) + "\nexhausted=" + exhaustHeap());
        System.out.println("trace=" + Arrays.toString(new Wrapping().getCause().getStackTrace()));
    }

    /** Young classes would move, and each move starts a stack's count anew. */
    private static void settleClasses() {
        System.gc();
    }

    private static long storm(int count) {
        settleClasses();
        long start = System.nanoTime();
        for (int i = 0; i < count; i++) {
            sink = often(false);
            if (i % (count / RARE) == 0) {
                sink = often(true);
                sink = seldom();
            }
        }
        return System.nanoTime() - start;
    }

    private static Exception often(boolean rare) {
        return rare ? new Rare() : new Common();
    }

    private static Exception seldom() {
        return new Common();
    }

    private static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
        } else {
            sink = new Common();
        }
    }

    private static void wrap() {
        sink = new Wrapping();
    }

    private static void makeUnseen() {
        sink = new Stackless();
        sink = new Unfilled();
    }

    private static void rethrow(RuntimeException exception) {
        try {
            exception.fillInStackTrace();
            throw exception;
        } catch (RuntimeException expected) {
            sink = expected;
        }
    }

    /** Goes on until compiled code has thrown its one preallocated exception many times. */
    private static void dereferenceNull() {
        int fresh = 0;
        int reused = 0;
        for (Object last = null; reused < 1000 && fresh < Integer.getInteger("nulls", 300_000);) {
            nullPointer("");
            Exception thrown = nullPointer(null);
            if (thrown == last) {
                reused++;
            } else {
                fresh++;
            }
            last = thrown;
        }
        System.out.println("freshNulls=" + fresh + "\nreusedNulls=" + reused);
    }

    private static Exception nullPointer(String text) {
        try {
            sink = text.isEmpty();
            return null;
        } catch (NullPointerException expected) {
            return expected;
        }
    }

    /** Makes an exception where there is just room for it. */
    private static int overflow() {
        try {
            return overflow() + 1;
        } catch (StackOverflowError expected) {
            sink = new IllegalStateException();
            return 0;
        }
    }

    private static boolean exhaustHeap() {
        List<Object> kept = new ArrayList<>();
        try {
            while (true) {
                kept.add(new long[1 << 17]);
                kept.add(new UnsupportedOperationException());
            }
        } catch (OutOfMemoryError expected) {
            kept.clear();
            return true;
        }
    }
}

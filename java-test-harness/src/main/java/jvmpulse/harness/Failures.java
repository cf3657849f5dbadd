package jvmpulse.harness;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Fails as each line of its input says, on the thread `failing`, and prints "done N." if it lives
 * on. Innocent threads, as many as its argument says, make far more garbage meanwhile.
 */
public final class Failures {
    private static final int GARBAGE_BYTES = 400 << 20;
    private static final int STORM = 20_000;

    static volatile Object sink;

    private Failures() {}

    private static native void fault();

    private static native void faultOnNativeThread();

    private static native void abort();

    private static native void freeTwice();

    private static native void exhaustMalloc();

    static void makeGarbage() {
        sink = new byte[2000];
    }

    /** Its objects are gone as soon as the error has left it. */
    static void hoard() {
        Object[] chain = null;
        for (;;) {
            chain = new Object[] {chain, new long[1000]};
        }
    }

    static void askForTooMuch() {
        sink = new long[Integer.MAX_VALUE];
    }

    static void hoardBuffers() {
        List<ByteBuffer> buffers = new ArrayList<>();
        for (;;) {
            buffers.add(ByteBuffer.allocateDirect(1 << 20));
        }
    }

    static void hoardClasses() {
        List<Object> classes = new ArrayList<>();
        for (;;) {
            ClassLoader loader = new ClassLoader() {};
            classes.add(java.lang.reflect.Proxy.newProxyInstance(
                loader, new Class<?>[] {Runnable.class}, (p, m, a) -> null));
        }
    }

    static void startHugeThread() {
        new Thread(null, () -> {}, "huge", 1L << 60).start();
    }

    static void writeWithUnsafe() throws ReflectiveOperationException {
        Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        field.setAccessible(true);
        field.getType()
            .getMethod("putLong", long.class, long.class)
            .invoke(field.get(null), 16L, 1L);
    }

    private static void fail(String how) throws ReflectiveOperationException {
        switch (how) {
            case "heap":
                hoard();
                break;
            case "storm":
                for (int i = 0; i < STORM; i++) {
                    try {
                        askForTooMuch();
                    } catch (OutOfMemoryError e) {
                        sink = e;
                    }
                }
                break;
            case "buffers":
                hoardBuffers();
                break;
            case "classes":
                hoardClasses();
                break;
            case "thread":
                startHugeThread();
                break;
            case "spare":
                sink = new OutOfMemoryError("made ahead of need");
                break;
            case "fault":
                fault();
                break;
            case "faultOnNativeThread":
                faultOnNativeThread();
                break;
            case "unsafe":
                writeWithUnsafe();
                break;
            case "abort":
                abort();
                break;
            case "freeTwice":
                freeTwice();
                break;
            case "exhaustMalloc":
                exhaustMalloc();
                break;
            default:
                throw new IllegalArgumentException(how);
        }
    }

    private static void survive(String how) {
        try {
            fail(how);
        } catch (OutOfMemoryError e) {
            System.out.println(how + "=" + e.getMessage());
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    private static void startInnocent() {
        Thread innocent = new Thread(() -> {
            for (;;) {
                try {
                    makeGarbage();
                } catch (OutOfMemoryError e) {
                    LockSupport.parkNanos(1_000_000);
                }
            }
        }, "innocent");
        innocent.setDaemon(true);
        innocent.start();
    }

    /** Holds up the exit until a line comes. */
    private static void addSlowHook(BufferedReader in) {
        Runnable hook = () -> {
            System.out.println("in the hook");
            in.lines().findFirst();
        };
        Runtime.getRuntime().addShutdownHook(new Thread(hook));
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("harness");
        for (int i = 0; i < GARBAGE_BYTES / 2000; i++) {
            makeGarbage();
        }
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            startInnocent();
        }
        System.out.println("ready");
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        int done = 0;
        for (String line; (line = in.readLine()) != null;) {
            String how = line;
            if (how.equals("main")) {
                hoard();
            } else if (how.equals("hook")) {
                addSlowHook(in);
            } else if (how.equals("exit")) {
                System.exit(52);
            } else {
                Thread failing = new Thread(() -> survive(how), "failing");
                failing.start();
                failing.join();
            }
            System.out.println("done " + ++done + ".");
        }
    }
}

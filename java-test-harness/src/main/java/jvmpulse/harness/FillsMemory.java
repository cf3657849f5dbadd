package jvmpulse.harness;

import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Fills one kind of memory for each line on stdin: a word, mebibytes, and a pause after each. */
public final class FillsMemory {
    private static final int MIB = 1 << 20;
    private static final int HEADER = 16;
    private static final List<Object> KEPT = new ArrayList<>();
    static volatile Object sink;

    private FillsMemory() {}

    public static void main(String[] args) throws IOException, InterruptedException {
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        int done = 0;
        for (String line; (line = orders.readLine()) != null;) {
            String[] words = line.split(" ");
            for (int i = Integer.parseInt(words[1]); i > 0; i--) {
                fill(words[0]);
                Thread.sleep(words.length > 2 ? Long.parseLong(words[2]) : 0);
            }
            System.out.println("done " + ++done + ".");
        }
    }

    private static void fill(String what) throws IOException {
        switch (what) {
            case "direct":
                leakDirect();
                break;
            case "cache":
                fillPageCache();
                break;
            case "small":
                keepSmall();
                break;
            case "huge":
                keepHuge();
                break;
            case "churn":
                churn();
                break;
            case "garbage":
                garbage();
                break;
            case "mark":
                makeGarbageWhileMarking();
                break;
            case "drop":
                KEPT.clear();
                System.gc();
                break;
            case "overflow":
                overflow();
                break;
            default:
                throw new IllegalArgumentException(what);
        }
    }

    private static void leakDirect() {
        KEPT.add(ByteBuffer.allocateDirect(MIB));
    }

    private static void fillPageCache() throws IOException {
        try (FileOutputStream out = new FileOutputStream("cached", true)) {
            out.write(new byte[MIB]);
        }
    }

    private static void keepSmall() {
        for (int i = 0; i < 1024; i++) {
            KEPT.add(new byte[1024 - HEADER]);
        }
    }

    /** Each lies between two that die, so a compaction would move it. */
    private static void keepHuge() {
        sink = new byte[MIB - HEADER];
        KEPT.add(new byte[MIB - HEADER]);
    }

    private static void churn() {
        sink = new byte[MIB - HEADER];
        garbage();
    }

    private static void garbage() {
        for (int i = 0; i < 1024; i++) {
            sink = new byte[1024 - HEADER];
        }
    }

    /** With -XX:+ExplicitGCInvokesConcurrent. The garbage is younger than the last collection. */
    private static void makeGarbageWhileMarking() {
        WeakReference<Object> young = new WeakReference<>(new Object());
        Thread marker = new Thread(System::gc);
        marker.start();
        while (young.get() != null && marker.isAlive()) {
            LockSupport.parkNanos(100_000);
        }
        for (int i = 0; i < 50 && marker.isAlive(); i++) {
            garbage();
        }
        while (marker.isAlive()) {
            LockSupport.parkNanos(100_000);
        }
    }

    /** Asks for more than is left, which costs the collector its last resort. */
    private static void overflow() {
        try {
            sink = new byte[(int) Runtime.getRuntime().maxMemory() - 8 * MIB];
        } catch (OutOfMemoryError expected) {
            sink = null;
        }
    }
}

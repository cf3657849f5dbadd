package jvmpulse.harness;

import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import org.apache.spark.sql.catalyst.expressions.codegen.CodeGenerator;
import org.apache.spark.sql.execution.BufferedRowIterator;

/**
 * For each word on a line of stdin, runs a generated class whose variables have that prefix, on a
 * thread of that name. An empty line stops them, and waits until their classes are unloaded.
 */
public final class GeneratedQueries {
    private static final List<Thread> THREADS = new ArrayList<>();
    private static final List<WeakReference<Class<?>>> CLASSES = new ArrayList<>();

    private GeneratedQueries() {}

    public static void main(String[] args) throws Exception {
        int done = 0;
        for (Scanner lines = new Scanner(System.in, "UTF-8"); lines.hasNextLine();) {
            String line = lines.nextLine();
            if (line.isEmpty()) {
                stop();
                unload();
            } else {
                for (String prefix : line.split(" ")) {
                    start(prefix);
                }
            }
            System.out.println("done " + ++done + ".");
        }
        stop();
    }

    private static void start(String prefix) throws Exception {
        BufferedRowIterator rows = CodeGenerator.compile("class A extends BufferedRowIterator {"
            + " protected void processNext() { int " + prefix + "_value_0 = 1; } }");
        CLASSES.add(new WeakReference<>(rows.getClass()));
        Thread thread = new Thread(() -> {
            while (!Thread.interrupted()) {
                rows.processNext();
            }
        }, prefix);
        THREADS.add(thread);
        thread.start();
    }

    private static void stop() throws InterruptedException {
        for (Thread thread : THREADS) {
            thread.interrupt();
            thread.join();
        }
        THREADS.clear();
    }

    private static void unload() throws InterruptedException {
        while (!CLASSES.isEmpty()) {
            System.gc();
            Thread.sleep(50);
            CLASSES.removeIf(type -> type.get() == null);
        }
    }
}

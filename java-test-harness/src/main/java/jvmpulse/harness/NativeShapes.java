package jvmpulse.harness;

import java.io.BufferedReader;
import java.io.InputStreamReader;

/**
 * Usage: NativeShapes LIBRARY MEGABYTES. For each word of each line of input, runs that shape of
 * native_memory.cpp on a thread of that name.
 */
public final class NativeShapes {
    private NativeShapes() {}

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        long bytes = Long.parseLong(args[1]) << 20;
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        int done = 0;
        for (String line; (line = input.readLine()) != null;) {
            for (String shape : line.split(" ")) {
                Thread thread = new Thread(() -> run(shape, bytes), shape);
                thread.start();
                thread.join();
            }
            System.out.println("done " + ++done + ".");
        }
    }

    /** Aborts if a call does not behave as it should. */
    static native void run(String shape, long bytes);
}

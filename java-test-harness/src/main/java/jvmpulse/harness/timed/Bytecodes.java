package jvmpulse.harness.timed;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;

/** For each line of input, calls three classes' methods and prints the bytecodes that they have. */
public final class Bytecodes {
    private Bytecodes() {}

    static final class First {
        static int run(int value) {
            return value > 0 ? value + 1 : 0;
        }
    }

    static final class Second {
        static int run(int value) {
            return value > 0 ? value + 2 : 0;
        }
    }

    static final class Other {
        static int run(int value) {
            return value > 0 ? value + 3 : 0;
        }
    }

    /** The code of run(int), as JVMTI reports it. */
    private static native byte[] ofRun(Class<?> holder);

    public static void main(String[] args) throws Exception {
        System.loadLibrary("harness");
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        for (String step = in.readLine(); step != null; step = in.readLine()) {
            Other.run(Second.run(First.run(1)));
            for (Class<?> holder : new Class<?>[] {First.class, Second.class, Other.class}) {
                String code = Arrays.toString(ofRun(holder));
                System.out.println(step + "." + holder.getSimpleName() + "=" + code);
            }
            System.out.println(step + " done");
        }
    }
}

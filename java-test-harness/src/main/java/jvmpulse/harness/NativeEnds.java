package jvmpulse.harness;

import java.io.IOException;

/** Makes some calls, waits for a line or the end of its input, and ends as its argument says. */
public final class NativeEnds {
    private static final int CALLS = 100;
    private static final int SIGTERM = 15;

    private NativeEnds() {}

    private static native void exit();

    private static native void exitOnNativeThread();

    private static native void quickExit();

    private static native void handleSigterm();

    private static native int forkChild(int signal);

    static void called() {}

    public static void main(String[] args) throws IOException {
        System.loadLibrary("harness");
        if (args[0].equals("handle")) {
            handleSigterm();
        } else if (args[0].equals("fork")) {
            System.out.println("signalledChild=" + forkChild(SIGTERM));
            System.out.println("exitedChild=" + forkChild(0));
        }
        for (int i = 0; i < CALLS; i++) {
            called();
        }
        System.out.println("calls=" + CALLS);
        System.in.read();
        if (args[0].equals("exit")) {
            exit();
        } else if (args[0].equals("exitOnNativeThread")) {
            exitOnNativeThread();
        } else if (args[0].equals("quickExit")) {
            quickExit();
        } else if (args[0].equals("outOfMemory")) {
            System.out.println(new long[1 << 28].length);
        }
    }
}

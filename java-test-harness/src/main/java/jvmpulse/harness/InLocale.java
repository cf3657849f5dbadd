package jvmpulse.harness;

import java.util.StringJoiner;

/** Prints the bytes of 0.5 as the C library writes it on the main thread. */
public final class InLocale {
    private InLocale() {}

    private static native byte[] formatHalf();

    static void nap() throws InterruptedException {
        Thread.sleep(3);
    }

    public static void main(String[] args) throws InterruptedException {
        System.loadLibrary("harness");
        nap();
        StringJoiner hex = new StringJoiner("-");
        for (byte b : formatHalf()) {
            hex.add(Integer.toHexString(b & 0xff));
        }
        System.out.println("half=" + hex);
    }
}

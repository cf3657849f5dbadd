package jvmpulse.harness;

import java.io.IOException;

/** Waits for a line or the end of its input, then ends by "return", "exit" (3) or "halt" (4). */
public final class Exits {
    private Exits() {}

    public static void main(String[] args) throws IOException {
        System.out.println("ready");
        System.in.read();
        System.out.println("activeThreads=" + Thread.activeCount());
        System.out.println("leftMillis=" + System.currentTimeMillis());
        if (args[0].equals("exit")) {
            System.exit(3);
        } else if (args[0].equals("halt")) {
            Runtime.getRuntime().halt(4);
        }
    }
}

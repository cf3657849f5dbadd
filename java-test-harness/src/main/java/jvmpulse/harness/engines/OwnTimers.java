package jvmpulse.harness.engines;

import java.io.IOException;
import java.util.concurrent.locks.LockSupport;

/**
 * Usage: OwnTimers THREADS. Starts that many idle threads. When its input ends, prints how many
 * timers of its own the kernel still grants it.
 */
public final class OwnTimers {
    private OwnTimers() {}

    public static void main(String[] args) throws IOException {
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            Thread thread = new Thread(() -> {
                while (true) {
                    LockSupport.park();
                }
            });
            thread.setDaemon(true);
            thread.start();
        }
        System.out.println("ready");
        System.in.read();
        System.out.println("timers=" + Natives.createTimers(10_000));
    }
}

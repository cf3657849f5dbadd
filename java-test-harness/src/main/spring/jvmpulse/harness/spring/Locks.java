package jvmpulse.harness.spring;

import java.util.concurrent.locks.ReentrantLock;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/**
 * For a monitor and for a ReentrantLock: a holder, victims that only pass through, and a decoy that
 * holds another lock for longer, which nobody waits for.
 */
@RestController
public class Locks {
    private static final class Stock {}

    private final Stock stock = new Stock();
    private final ReentrantLock prices = new ReentrantLock();

    @GetMapping("/monitor/hold")
    public void holdMonitor() {
        passMonitor(100);
    }

    @GetMapping("/monitor/pass")
    public void monitorVictim() {
        passMonitor(0);
    }

    @GetMapping("/monitor/decoy")
    public void monitorDecoy() {
        synchronized (new Stock()) {
            Measured.sleep("monitorDecoy", 200);
        }
    }

    private void passMonitor(long millis) {
        long start = System.nanoTime();
        synchronized (stock) {
            Measured.since("monitorWait", start);
            if (millis > 0)
                Measured.sleep("holdMonitor", millis);
        }
    }

    @GetMapping("/lock/hold")
    public void holdLock() {
        passLock(prices, "holdLock", 100);
    }

    @GetMapping("/lock/pass")
    public void lockVictim() {
        passLock(prices, null, 0);
    }

    @GetMapping("/lock/decoy")
    public void lockDecoy() {
        passLock(new ReentrantLock(), "lockDecoy", 200);
    }

    private static void passLock(ReentrantLock lock, String name, long millis) {
        long start = System.nanoTime();
        lock.lock();
        try {
            Measured.since("lockWait", start);
            if (millis > 0)
                Measured.sleep(name, millis);
        } finally {
            lock.unlock();
        }
    }
}

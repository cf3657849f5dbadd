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

    /** Runs only while the holder has the lock. On a busy machine waiters are also slow to wake. */
    private static final class HoldClock {
        /** The total so far, and when the hold under way began, or 0. */
        private volatile long[] state = {0, 0};

        long read() {
            long[] now = state;
            return now[0] + (now[1] == 0 ? 0 : System.nanoTime() - now[1]);
        }

        void hold(String name) {
            state = new long[] {read(), System.nanoTime()};
            Measured.sleep(name, 100);
            state = new long[] {read(), 0};
        }
    }

    private final HoldClock monitorClock = new HoldClock();
    private final HoldClock lockClock = new HoldClock();
    private final Stock stock = new Stock();
    private final ReentrantLock prices = new ReentrantLock();

    @GetMapping("/monitor/hold")
    public void holdMonitor() {
        passMonitor(true);
    }

    @GetMapping("/monitor/pass")
    public void monitorVictim() {
        passMonitor(false);
    }

    @GetMapping("/monitor/decoy")
    public void monitorDecoy() {
        synchronized (new Stock()) {
            Measured.sleep("monitorDecoy", 200);
        }
    }

    private void passMonitor(boolean holds) {
        long held = monitorClock.read();
        long start = System.nanoTime();
        synchronized (stock) {
            Measured.since("monitorWait", start);
            Measured.add("monitorWaitForHolder", monitorClock.read() - held);
            if (holds) {
                monitorClock.hold("holdMonitor");
            }
        }
    }

    @GetMapping("/lock/hold")
    public void holdLock() {
        passLock(true);
    }

    @GetMapping("/lock/pass")
    public void lockVictim() {
        passLock(false);
    }

    @GetMapping("/lock/decoy")
    public void lockDecoy() {
        ReentrantLock own = new ReentrantLock();
        own.lock();
        Measured.sleep("lockDecoy", 200);
        own.unlock();
    }

    private void passLock(boolean holds) {
        long held = lockClock.read();
        long start = System.nanoTime();
        prices.lock();
        try {
            Measured.since("lockWait", start);
            Measured.add("lockWaitForHolder", lockClock.read() - held);
            if (holds) {
                lockClock.hold("holdLock");
            }
        } finally {
            prices.unlock();
        }
    }
}

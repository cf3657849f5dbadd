package jvmpulse.harness.hostile;

import java.util.Collections;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Threads that park while they hold a monitor or a lock that the others want. */
class Contention implements Hazard {
    private static final int TURNS = 10;

    private final ReentrantLock lock = new ReentrantLock();
    private final ExecutorService threads;
    private final int tasks;
    private int underMonitor;
    private int underLock;

    Contention() {
        this(Executors.newFixedThreadPool(4, Contention::daemon), 4);
    }

    Contention(ExecutorService threads, int tasks) {
        this.threads = threads;
        this.tasks = tasks;
    }

    @Override
    public void round(Random random) throws Exception {
        underMonitor = underLock = 0;
        int nanos = random.nextInt(50_000);
        Callable<Void> task = () -> {
            for (int i = 0; i < TURNS; i++) {
                timedTurn(nanos);
            }
            return null;
        };
        for (Future<Void> done : threads.invokeAll(Collections.nCopies(tasks, task))) {
            done.get();
        }
        Hazard.require(underMonitor == tasks * TURNS && underLock == underMonitor, "exclusion");
    }

    void betweenLocks() {
        Thread.yield();
    }

    private void timedTurn(int nanos) {
        synchronized (this) {
            underMonitor++;
            LockSupport.parkNanos(nanos);
        }
        betweenLocks();
        lock.lock();
        try {
            underLock++;
            LockSupport.parkNanos(nanos);
        } finally {
            lock.unlock();
        }
    }

    private static Thread daemon(Runnable work) {
        Thread thread = new Thread(work, "contender");
        thread.setDaemon(true);
        return thread;
    }
}

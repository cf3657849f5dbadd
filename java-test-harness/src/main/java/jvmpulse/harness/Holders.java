package jvmpulse.harness;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Arguments: milliseconds for each scene, and scenes such as "monitor-spin-500": a sort of lock,
 * what its holder does, and for how many microseconds. All scenes run at once, unless "then" stands
 * between them. A scene's holder is a thread named after its first two words. A spinning holder's
 * scene lasts four times as long, since few samples find it on a busy machine.
 *
 * <p>For each scene it prints the nanoseconds that the waiters waited until the holder let go.
 */
public final class Holders {
    private static final int WAITERS = 2;

    /** Runs an action under a lock. */
    private interface Guard {
        void run(Action action) throws Exception;
    }

    interface Action {
        void run() throws Exception;
    }

    private final String sort;
    private final String deed;
    private final long holdNanos;
    private final Semaphore taken = new Semaphore(0);
    private final Semaphore passed = new Semaphore(0);
    private final Object monitor = new Object();
    private final Lock lock = new ReentrantLock();
    private final ReentrantReadWriteLock readWrite = new ReentrantReadWriteLock();
    private final Semaphore permit = new Semaphore(1);
    private volatile Object fresh;
    private volatile long letGoAt;
    private volatile boolean over;

    private Holders(String[] words) {
        sort = words[0];
        deed = words[1];
        holdNanos = Long.parseLong(words[2]) * 1000;
    }

    public static void main(String[] args) throws Exception {
        startDecoy();
        long nanos = Long.parseLong(args[0]) * 1_000_000;
        List<Future<String>> playing = new ArrayList<>();
        for (int i = 1; i <= args.length; i++) {
            if (i < args.length && !args[i].equals("then")) {
                Holders scene = new Holders(args[i].split("-"));
                playing.add(Tasks.start("scene", () -> scene.play(nanos)));
                continue;
            }
            for (Future<String> scene : playing) {
                System.out.println(scene.get());
            }
            playing.clear();
        }
    }

    /** It holds a monitor and a lock for longer than any holder, and nobody wants them. */
    private static void startDecoy() {
        Tasks.start("decoy", () -> {
            new ReentrantLock().lock();
            synchronized (Holders.class) {
                new CountDownLatch(1).await();
            }
            return null;
        });
    }

    private String play(long nanos) throws Exception {
        String name = sort + "-" + deed;
        long length = deed.equals("spin") ? 4 * nanos : nanos;
        List<Future<Long>> waiters = new ArrayList<>();
        for (int i = 0; i < WAITERS; i++) {
            boolean virtual = sort.equals("virtualmonitor")
                || (sort.equals("virtuallock") && i > 0);
            waiters.add(start(virtual, "waiter-" + name, this::queue));
        }
        start(sort.startsWith("virtual"), name, () -> holdOften(length)).get();
        over = true;
        taken.release(WAITERS);
        long waited = 0;
        for (Future<Long> waiter : waiters) {
            waited += waiter.get();
        }
        return name + "=" + waited;
    }

    static <T> Future<T> start(boolean virtual, String name, Callable<T> work)
        throws ReflectiveOperationException {
        if (!virtual) {
            return Tasks.start(name, work);
        }
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        Object factory =
            Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = ((ThreadFactory) factory).newThread(task);
        thread.setName(name);
        thread.start();
        return task;
    }

    private Void holdOften(long nanos) throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
             Socket silent = new Socket(server.getInetAddress(), server.getLocalPort())) {
            long end = System.nanoTime() + nanos;
            do {
                fresh = new Object();
                guard(true).run(() -> {
                    taken.release(WAITERS);
                    hold(silent);
                    letGoAt = System.nanoTime();
                });
                passed.acquire(WAITERS);
            } while (System.nanoTime() < end);
        }
        return null;
    }

    private long queue() throws Exception {
        long waited = 0;
        for (taken.acquire(); !over; taken.acquire()) {
            Guard guard = guard(false);
            long start = System.nanoTime();
            guard.run(Holders::pass);
            waited += Math.max(letGoAt - start, 0);
            passed.release();
        }
        return waited;
    }

    private static void pass() {}

    private Guard guard(boolean forHolder) {
        switch (sort) {
            case "monitor":
                return action -> underMonitor(monitor, action);
            case "virtualmonitor":
                return action -> underMonitor(monitor, action);
            case "fresh": // Its holder has it before it is inflated.
                return action -> underMonitor(fresh, action);
            case "lock":
                return action -> underLock(lock, action);
            case "virtuallock": // Its own lambda keeps its waiters' stacks apart.
                return action -> underLock(lock, action);
            case "write":
            case "read":
                boolean writes = sort.equals("write") == forHolder;
                return action
                    -> underLock(writes ? readWrite.writeLock() : readWrite.readLock(), action);
            case "permit":
                return this::withPermit;
            default:
                throw new IllegalArgumentException(sort);
        }
    }

    static void underMonitor(Object monitor, Action action) throws Exception {
        synchronized (monitor) {
            action.run();
        }
    }

    static void underLock(Lock lock, Action action) throws Exception {
        lock.lock();
        try {
            action.run();
        } finally {
            lock.unlock();
        }
    }

    private void withPermit(Action action) throws Exception {
        permit.acquire();
        try {
            action.run();
        } finally {
            permit.release();
        }
    }

    private void hold(Socket silent) throws IOException {
        long end = System.nanoTime() + holdNanos;
        if (deed.equals("spin")) {
            spin(end);
        } else if (deed.equals("read")) {
            read(silent);
        } else if (deed.equals("collect")) {
            collect(end);
        } else {
            sleep(end);
        }
    }

    private static void spin(long end) {
        while (System.nanoTime() < end) {
            continue;
        }
    }

    private void read(Socket silent) throws IOException {
        silent.setSoTimeout((int) (holdNanos / 1_000_000));
        try {
            throw new IOException("read " + silent.getInputStream().read());
        } catch (SocketTimeoutException expected) {
            return;
        }
    }

    /** Has the lock and its holder moved in the heap, while the others wait. */
    private void collect(long end) {
        sleep(end - holdNanos * 9 / 10);
        System.gc();
        sleep(end);
    }

    private static void sleep(long end) {
        for (long left = end - System.nanoTime(); left > 0; left = end - System.nanoTime()) {
            LockSupport.parkNanos(left);
        }
    }
}

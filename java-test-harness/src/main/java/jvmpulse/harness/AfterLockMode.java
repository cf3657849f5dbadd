package jvmpulse.harness;

import java.io.File;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Usage: AfterLockMode JAR. Starts and stops the lock mode of the async-profiler in the jar. After
 * a line on stdin, makes a thread wait for a ReentrantLock, and prints for how long.
 */
public final class AfterLockMode {
    private static final ReentrantLock LOCK = new ReentrantLock();

    private AfterLockMode() {}

    public static void main(String[] args) throws Exception {
        URL[] jar = {new File(args[0]).toURI().toURL()};
        Class<?> profiler = new URLClassLoader(jar).loadClass("one.profiler.AsyncProfiler");
        Object instance = profiler.getMethod("getInstance").invoke(null);
        Method execute = profiler.getMethod("execute", String.class);
        execute.invoke(instance, "start,event=lock");
        execute.invoke(instance, "stop");
        System.in.read();

        Thread waiter = new Thread(AfterLockMode::take);
        LOCK.lock();
        waiter.start();
        while (!LOCK.hasQueuedThreads()) {
            Thread.sleep(1);
        }
        Thread.sleep(1000);
        LOCK.unlock();
        waiter.join();
    }

    private static void take() {
        long start = System.nanoTime();
        LOCK.lock();
        long waited = System.nanoTime() - start;
        LOCK.unlock();
        System.out.println("waited=" + waited);
    }
}

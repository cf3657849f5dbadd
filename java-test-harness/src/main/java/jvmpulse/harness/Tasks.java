package jvmpulse.harness;

import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/** Starts measurements on threads of their own. */
final class Tasks {
    private Tasks() {}

    /** The thread is a daemon, so that a failure in main ends the workload. */
    static <T> Future<T> start(String threadName, Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = new Thread(task, threadName);
        thread.setDaemon(true);
        thread.start();
        return task;
    }
}

package jvmpulse.harness;

import java.util.concurrent.locks.LockSupport;

/**
 * Sleeping threads with the names and fields of Flink's tasks. Each line on stdin stops the timer
 * of the task "released", whose thread sleeps on.
 */
public final class FlinkWaits {
    private FlinkWaits() {}

    static final class Gauge { volatile long currentMeasurementStartTS; }

    static final class IoMetrics {
        final Gauge idleTimePerSecond = new Gauge();
        final Gauge softBackPressuredTimePerSecond = new Gauge();
        final Gauge hardBackPressuredTimePerSecond = new Gauge();
        final Object backPressuredTimePerSecond = "not a timer";
    }

    static final class Metrics { final IoMetrics ioMetrics = new IoMetrics(); }

    static final class Task implements Runnable {
        final Metrics metrics = new Metrics();
        Object invokable = new Object();

        @Override
        public void run() {
            sleepForEver();
        }
    }

    static final class Environment {
        final Metrics metrics = new Metrics();

        void sleep() {
            sleepForEver();
        }
    }

    static final class SourceTask {
        final Environment environment = new Environment();
        final Thread sourceThread = new SourceThread();

        final class SourceThread extends Thread {
            @Override
            public void run() {
                environment.sleep();
            }
        }
    }

    private static void sleepForEver() {
        while (true) {
            LockSupport.park();
        }
    }

    private static void start(Thread thread, String operator) {
        thread.setName(operator + " (1/1)#0");
        thread.setDaemon(true);
        thread.start();
    }

    private static IoMetrics startTask(String operator) {
        Task task = new Task();
        start(new Thread(task), operator);
        return task.metrics.ioMetrics;
    }

    public static void main(String[] args) throws Exception {
        startTask("starved").idleTimePerSecond.currentMeasurementStartTS = 1;
        startTask("soft").softBackPressuredTimePerSecond.currentMeasurementStartTS = 1;
        startTask("hard").hardBackPressuredTimePerSecond.currentMeasurementStartTS = 1;
        startTask("sleeper");
        start(new Thread(FlinkWaits::sleepForEver), "lookalike");

        SourceTask source = new SourceTask();
        IoMetrics ofSource = source.environment.metrics.ioMetrics;
        ofSource.hardBackPressuredTimePerSecond.currentMeasurementStartTS = 1;
        Task mailbox = new Task();
        mailbox.invokable = source;
        start(new Thread(mailbox), "source");
        start(source.sourceThread, "Legacy Source Thread - source");

        Gauge released = startTask("released").idleTimePerSecond;
        released.currentMeasurementStartTS = 1;
        while (System.in.read() >= 0) {
            released.currentMeasurementStartTS = 0;
        }
    }
}

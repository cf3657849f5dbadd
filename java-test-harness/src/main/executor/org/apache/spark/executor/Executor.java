package org.apache.spark.executor;

import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.spark.TaskContext;
import scala.Enumeration;

/** Has the members of Spark's executor that the agent uses, and calls them in the same order. */
final class Executor {
    interface Body {
        void run(TaskContext context) throws Exception;
    }

    final Conf conf = new Conf();
    final ExecutorService threadPool = Executors.newFixedThreadPool(2);
    private final boolean isLocal = false;
    private final Map<Long, TaskRunner> runningTasks = new ConcurrentHashMap<>();
    private long launched;

    Executor(Map<String, String> settings) {
        conf.settings.putAll(settings);
    }

    /** The task's query is its stage plus 100. */
    Future<?> launch(Backend backend, int stage, int index, long runMillis, Body body) {
        TaskRunner runner = new TaskRunner(backend, launched++, body);
        runner.taskDescription.index = index;
        runner.taskDescription.name = "task " + index + ".0 in stage " + stage + ".0";
        runner.taskDescription.properties.put("spark.sql.execution.id", "" + (stage + 100));
        runner.taskDescription.properties.put("spark.job.description", "SELECT 'private'");
        runner.task.metrics._executorRunTime._sum = runMillis;
        runningTasks.put(runner.taskId, runner);
        return threadPool.submit(runner);
    }

    void reportHeartBeat() {}

    void stop() {
        threadPool.shutdown();
    }

    final class TaskRunner implements Runnable {
        private final Executor $outer = Executor.this;
        private final Backend execBackend;
        private final long taskId;
        private final Body body;
        private final Description taskDescription = new Description();
        private final Task task = new Task();
        private volatile long threadId = -1;
        private boolean finished;

        TaskRunner(Backend backend, long taskId, Body body) {
            execBackend = backend;
            this.taskId = taskId;
            this.body = body;
        }

        @Override
        public void run() {
            threadId = Thread.currentThread().getId();
            Thread.currentThread().setName(
                "Executor task launch worker for " + taskDescription.name + " (TID 0)");
            execBackend.statusUpdate(taskId, new Enumeration.Value(1));
            TaskContext context = TaskContext.of(taskId);
            TaskContext.set(context);
            try {
                body.run(context);
            } catch (Exception unexpected) {
                throw new IllegalStateException(unexpected);
            }
            context.markTaskCompleted();
            TaskContext.set(null);
            setTaskFinishedAndClearInterruptStatus();
            execBackend.statusUpdate(taskId, new Enumeration.Value(2));
            runningTasks.remove(taskId);
        }

        private synchronized void setTaskFinishedAndClearInterruptStatus() {
            finished = true;
        }

        void collectAccumulatorsAndResetStatusOnFailure() {}
    }

    interface Backend {
        void statusUpdate(long taskId, Enumeration.Value state);
    }

    static final class Conf { final Map<String, String> settings = new ConcurrentHashMap<>(); }

    static final class Description {
        final Properties properties = new Properties();
        String name;
        int index;
        int attemptNumber;
    }

    static final class Task { final Metrics metrics = new Metrics(); }

    static final class Sum { long _sum; }

    /** It stands for its own parts too. */
    static final class Metrics {
        final Sum _executorRunTime = new Sum();
        Sum _executorCpuTime, _jvmGCTime, _diskBytesSpilled, _memoryBytesSpilled;
        Sum _peakExecutionMemory, _bytesRead, _bytesWritten, _recordsRead;
        Sum _localBytesRead, _remoteBytesRead;
        final Metrics inputMetrics = this, outputMetrics = this;
        final Metrics shuffleReadMetrics = this, shuffleWriteMetrics = this;
    }
}

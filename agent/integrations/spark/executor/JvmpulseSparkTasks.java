package java.lang;

import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.ExecutorService;

/**
 * Advice for Spark's executor; tasks.c has the order of the calls. It only reads fields and the
 * JDK's own maps, so it runs none of Spark's code.
 */
public final class JvmpulseSparkTasks {
    private static final String SET = "spark_tasks";
    private static final String IN_STAGE = " in stage ";

    private static final JvmpulseMember POOL = field("threadPool");
    private static final JvmpulseMember RUNNERS = field("runningTasks");
    private static final JvmpulseMember EXECUTOR = field("$outer");
    private static final JvmpulseMember BACKEND = field("execBackend");
    private static final JvmpulseMember THREAD_ID = field("threadId");
    private static final JvmpulseMember FINISHED = field("finished");
    private static final JvmpulseMember DESCRIPTION = field("taskDescription");
    private static final JvmpulseMember TASK_ID = field("taskId");
    private static final JvmpulseMember NAME = field("name");
    private static final JvmpulseMember INDEX = field("index");
    private static final JvmpulseMember ATTEMPT = field("attemptNumber");
    private static final JvmpulseMember PROPERTIES = field("properties");
    private static final JvmpulseMember STATE_ID = field("i");
    private static final JvmpulseMember WRAPPED_CONTEXT = field("taskContext");
    private static final JvmpulseMember CONTEXT_TASK_ID = field("taskAttemptId");

    private static final JvmpulseMember TASK = field("task");
    private static final JvmpulseMember METRICS = field("metrics");
    private static final JvmpulseMember RUN_TIME = field("_executorRunTime");
    private static final JvmpulseMember CPU_TIME = field("_executorCpuTime");
    private static final JvmpulseMember GC_TIME = field("_jvmGCTime");
    private static final JvmpulseMember SPILL = field("_diskBytesSpilled");
    private static final JvmpulseMember MEMORY_SPILL = field("_memoryBytesSpilled");
    private static final JvmpulseMember PEAK_MEMORY = field("_peakExecutionMemory");
    private static final JvmpulseMember INPUT = field("inputMetrics");
    private static final JvmpulseMember OUTPUT = field("outputMetrics");
    private static final JvmpulseMember SHUFFLE_READ = field("shuffleReadMetrics");
    private static final JvmpulseMember SHUFFLE_WRITE = field("shuffleWriteMetrics");
    private static final JvmpulseMember BYTES_READ = field("_bytesRead");
    private static final JvmpulseMember BYTES_WRITTEN = field("_bytesWritten");
    private static final JvmpulseMember LOCAL_BYTES = field("_localBytesRead");
    private static final JvmpulseMember REMOTE_BYTES = field("_remoteBytesRead");
    private static final JvmpulseMember RECORDS_READ = field("_recordsRead");
    private static final JvmpulseMember SUM = field("_sum");

    /** A backend is made before its Executor, which has no reference to it. */
    private static volatile WeakReference<Object> latestBackend = new WeakReference<>(null);

    private JvmpulseSparkTasks() {}

    private static JvmpulseMember field(String name) {
        return JvmpulseMember.field(SET, name);
    }

    public static void backendMade(Object backend) {
        latestBackend = new WeakReference<>(backend);
    }

    public static void executorMade(Object executor) {
        meet(executor, latestBackend.get());
    }

    public static void stopping(Object executor) {
        down(System.identityHashCode(executor));
    }

    /** After an attach, this is what first shows an idle executor, or a task that takes long. */
    public static void heartbeat(Object executor) {
        meet(executor, null);
        Object runners = RUNNERS.get(executor);
        if (!(runners instanceof Map)) {
            return;
        }
        for (Object runner : ((Map<?, ?>) runners).values()) {
            long thread = THREAD_ID.getLong(runner);
            if (thread > 0 && !FINISHED.getBoolean(runner)) {
                begin(runner, thread, true);
                if (FINISHED.getBoolean(runner)) {
                    withdraw(thread, TASK_ID.getLong(runner));
                }
            }
        }
    }

    public static void running(Object runner) {
        begin(runner, thread(), false);
    }

    public static void finished(Object runner) {
        Object metrics = METRICS.get(TASK.get(runner));
        // Twice, as the heartbeat may withdraw what the first begin() found.
        for (int tries = 0; !measure(metrics) && tries < 2; tries++) {
            begin(runner, thread(), true);
        }
    }

    public static void collected() {
        sendMetrics(thread());
    }

    public static void failing(Object thrown) {
        if (thrown != null) {
            blame(thread(), thrown.getClass().getName());
        }
    }

    public static void reporting(long taskId, Object state) {
        end(thread(), taskId, STATE_ID.getInt(state));
    }

    public static void ran() {
        abandon(thread());
    }

    /** A barrier task's context wraps the usual one. Libraries have contexts for no task, too. */
    public static void contextSet(Object context) {
        Object inner = WRAPPED_CONTEXT.isIn(context) ? WRAPPED_CONTEXT.get(context) : context;
        workFor(thread(), CONTEXT_TASK_ID.isIn(inner) ? CONTEXT_TASK_ID.getLong(inner) : -1);
    }

    public static void contextUnset() {
        workFor(thread(), -1);
    }

    private static long thread() {
        return Thread.currentThread().getId();
    }

    /** A task may outlive its executor, and see the next one start. */
    private static void meet(Object executor, Object backend) {
        int id = System.identityHashCode(executor);
        if (!wantsSize(id, backend != null)) {
            return;
        }
        Object pool = POOL.get(executor);
        if (pool instanceof ExecutorService && !((ExecutorService) pool).isShutdown()) {
            up(id, JvmpulseSparkSize.of(executor, backend, maxHeapSize()));
        }
    }

    /** The Task is not yet deserialised, so the stage comes from "task 1.0 in stage 3.0". */
    private static void begin(Object runner, long thread, boolean isLate) {
        Object executor = EXECUTOR.get(runner);
        meet(executor, BACKEND.get(runner));
        Object description = DESCRIPTION.get(runner);
        String name = String.valueOf(NAME.get(description));
        int at = name.indexOf(IN_STAGE);
        long stage = at < 0 ? -1 : numberAt(name, at + IN_STAGE.length());
        if (stage < 0 || stage > Integer.MAX_VALUE) {
            JvmpulseMember.turnOff(SET, "the name of a task does not give its stage");
            return;
        }
        begin(thread, TASK_ID.getLong(runner), System.identityHashCode(executor), (int) stage,
            INDEX.getInt(description), ATTEMPT.getInt(description), queryOf(description), isLate);
    }

    /** The properties also hold settings and perhaps SQL text, none of which is read. */
    private static long queryOf(Object description) {
        Object properties = PROPERTIES.get(description);
        String id = properties instanceof Properties
            ? ((Properties) properties).getProperty("spark.sql.execution.id")
            : null;
        return id == null ? -1 : numberAt(id, 0);
    }

    /** Negative if there is no digit, or too many. */
    private static long numberAt(String text, int start) {
        long number = 0;
        int end = start;
        for (; end < text.length() && text.charAt(end) >= '0' && text.charAt(end) <= '9'; end++) {
            number = number * 10 + text.charAt(end) - '0';
        }
        return end == start || end - start > 15 ? -1 : number;
    }

    /** A task that could not be deserialised has no metrics, which gives zeros. */
    private static boolean measure(Object metrics) {
        Object read = SHUFFLE_READ.get(metrics);
        return measure(thread(), sum(RUN_TIME, metrics), sum(CPU_TIME, metrics),
            sum(GC_TIME, metrics), sum(BYTES_READ, INPUT.get(metrics)),
            sum(BYTES_WRITTEN, OUTPUT.get(metrics)),
            sum(LOCAL_BYTES, read) + sum(REMOTE_BYTES, read), sum(RECORDS_READ, read),
            sum(BYTES_WRITTEN, SHUFFLE_WRITE.get(metrics)), sum(SPILL, metrics),
            sum(MEMORY_SPILL, metrics), sum(PEAK_MEMORY, metrics));
    }

    private static long sum(JvmpulseMember accumulator, Object owner) {
        return SUM.getLong(accumulator.get(owner));
    }

    private static native boolean wantsSize(int executor, boolean hasCores);

    private static native long maxHeapSize();

    private static native void up(int executor, long[] size);

    private static native void down(int executor);

    private static native void begin(long thread, long taskId, int executor, int stage, int index,
        int attempt, long query, boolean isLate);

    private static native void withdraw(long thread, long taskId);

    private static native boolean measure(long thread, long runMillis, long cpuNanos, long gcMillis,
        long input, long output, long shuffleRead, long shuffleRecords, long shuffleWrite,
        long spill, long memorySpill, long peakExecution);

    private static native void sendMetrics(long thread);

    private static native void blame(long thread, String failure);

    private static native void end(long thread, long taskId, int state);

    private static native void abandon(long thread);

    private static native void workFor(long thread, long taskId);
}

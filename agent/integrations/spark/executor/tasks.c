/*
 * Spark's executor and its tasks. The advice is JvmpulseSparkTasks.java. On a task's thread:
 *
 *     TaskRunner.run()                            begin(): the task is under way
 *       setTaskFinishedAndClearInterruptStatus()  measure(): its metrics are final
 *       ExecutorBackend.statusUpdate()            end(): it is counted
 *
 * A task is counted before the driver hears of its end. The driver may then stop the executor at
 * once, or fill the slot while run() has yet to return.
 */
#include "integrations/integrations.h"
#include "integrations/spark/executor/occupancy.h"
#include "integrations/spark/executor/stage_totals.h"
#include "integrations/spark_size_classes.h"
#include "integrations/spark_task_classes.h"
#include "jvm/vm_structs.h"
#include "sampling/pool_tasks.h"
#include "sampling/profiler.h"
#include "support/cost.h"
#include "support/status.h"
#include "support/wait.h"

#include <stdio.h>

enum {
    MAX_RUNNING = 1024,
    MAX_HELPERS = 1024,
};

/* The ids of org.apache.spark.TaskState. */
enum {
    STATE_FINISHED = 2,
    STATE_FAILED = 3,
    STATE_KILLED = 4,
};

/* A thread runs one task at a time, so its id is the key. */
struct running {
    int64_t java_id;
    int64_t task_id; /* Spark's TID. */
    struct spark_task task;
    int64_t since_ns;
    bool is_measured;
    bool sends_metrics; /* If it fails. After a failed fetch or a denied commit, Spark does not. */
    struct task_metrics metrics;
    char failure[FAILURE_SIZE];
};

/* A thread that has taken on the TaskContext of another thread's task. */
struct helper {
    struct thread *thread;
    uint32_t serial;
    int64_t owner_java_id;
};

/* Guards all below. Its holder never calls into the JVM. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_on;
static struct running running[MAX_RUNNING];
static size_t running_count;
static struct helper helpers[MAX_HELPERS];
static size_t helper_count;
static struct stage_totals totals;
static struct occupancy occupancy;
static int32_t current_executor; /* Its identity hash, which is never 0. */

static int64_t enter(void)
{
    const int64_t begun = cost_callback_begin((uint64_t)jp_monotonic_nanos());
    pthread_mutex_lock(&lock);
    return begun;
}

static void leave(int64_t begun)
{
    pthread_mutex_unlock(&lock);
    cost_callback_end(begun);
}

static struct running *running_on(int64_t java_id)
{
    for (size_t i = 0; i < running_count; i++)
        if (running[i].java_id == java_id)
            return &running[i];
    return NULL;
}

static void dismiss(size_t helper)
{
    if (helpers[helper].thread->serial == helpers[helper].serial)
        spark_labels_lend(helpers[helper].thread, NULL);
    helpers[helper] = helpers[--helper_count];
}

static void forget(struct running *task)
{
    for (size_t i = helper_count; i-- > 0;)
        if (helpers[i].owner_java_id == task->java_id)
            dismiss(i);
    *task = running[--running_count];
    occupancy_advance(&occupancy, jp_monotonic_nanos(), running_count);
}

#define NATIVE(name) Java_java_lang_JvmpulseSparkTasks_##name

JNIEXPORT jboolean JNICALL NATIVE(wantsSize)(JNIEnv *jni, jclass class, jint executor,
                                             jboolean has_cores);
JNIEXPORT jlong JNICALL NATIVE(maxHeapSize)(JNIEnv *jni, jclass class);
JNIEXPORT void JNICALL NATIVE(up)(JNIEnv *jni, jclass class, jint executor, jlongArray size);
JNIEXPORT void JNICALL NATIVE(down)(JNIEnv *jni, jclass class, jint executor);
JNIEXPORT void JNICALL NATIVE(begin)(JNIEnv *jni, jclass class, jlong java_id, jlong task_id,
                                     jint executor, jint stage, jint index, jint attempt,
                                     jlong query, jboolean is_late);
JNIEXPORT void JNICALL NATIVE(withdraw)(JNIEnv *jni, jclass class, jlong java_id, jlong task_id);
JNIEXPORT jboolean JNICALL NATIVE(measure)(JNIEnv *jni, jclass class, jlong java_id, jlong run_ms,
                                           jlong cpu_ns, jlong gc_ms, jlong input, jlong output,
                                           jlong shuffle_read, jlong shuffle_records,
                                           jlong shuffle_write, jlong spill, jlong memory_spill,
                                           jlong peak_execution);
JNIEXPORT void JNICALL NATIVE(sendMetrics)(JNIEnv *jni, jclass class, jlong java_id);
JNIEXPORT void JNICALL NATIVE(blame)(JNIEnv *jni, jclass class, jlong java_id, jstring failure);
JNIEXPORT void JNICALL NATIVE(end)(JNIEnv *jni, jclass class, jlong java_id, jlong task_id,
                                   jint state);
JNIEXPORT void JNICALL NATIVE(abandon)(JNIEnv *jni, jclass class, jlong java_id);
JNIEXPORT void JNICALL NATIVE(workFor)(JNIEnv *jni, jclass class, jlong java_id, jlong task_id);

/* The executor. */

jboolean NATIVE(wantsSize)(JNIEnv *jni, jclass class, jint executor, jboolean has_cores)
{
    const int64_t begun = enter();
    const bool learns_cores = occupancy.is_up && has_cores && occupancy.size[SIZE_CORES] < 0;
    const bool wants = is_on && (executor != current_executor || learns_cores);
    leave(begun);
    return wants;
}

jlong NATIVE(maxHeapSize)(JNIEnv *jni, jclass class)
{
    bool is_default;
    const size_t *bytes = vm_flag("MaxHeapSize", &is_default);
    return bytes ? (jlong)*bytes : -1;
}

void NATIVE(up)(JNIEnv *jni, jclass class, jint executor, jlongArray size)
{
    jlong figures[SIZE_FIGURES] = {0};
    (*jni)->GetLongArrayRegion(jni, size, 0, SIZE_FIGURES, figures);
    const int64_t begun = enter();
    occupancy_advance(&occupancy, jp_monotonic_nanos(), running_count);
    occupancy.is_up |= is_on && executor != current_executor;
    current_executor = executor;
    for (size_t i = 0; i < SIZE_FIGURES; i++)
        occupancy.size[i] = figures[i];
    leave(begun);
}

void NATIVE(down)(JNIEnv *jni, jclass class, jint executor)
{
    const int64_t begun = enter();
    const bool stops = executor == current_executor && occupancy.is_up;
    const bool is_local = occupancy.size[SIZE_LOCAL] == 1;
    occupancy_advance(&occupancy, jp_monotonic_nanos(), running_count);
    occupancy.is_up &= !stops;
    leave(begun);
    if (stops && is_local)
        spark_context_stops();
}

/* Its tasks. */

/* `is_late`: the task began before the hooks were in, and the caller may be another thread. */
void NATIVE(begin)(JNIEnv *jni, jclass class, jlong java_id, jlong task_id, jint executor,
                   jint stage, jint index, jint attempt, jlong query, jboolean is_late)
{
    const struct spark_task task = {executor, stage, index, attempt, query};
    const int64_t begun = enter();
    struct running *former = running_on(java_id);
    if (former && !is_late)
        forget(former);
    const bool is_new = is_on && !(former && is_late);
    if (is_new && running_count < MAX_RUNNING) {
        const int64_t now_ns = jp_monotonic_nanos();
        running[running_count++] = (struct running){java_id, task_id, task, .since_ns = now_ns};
        occupancy_advance(&occupancy, now_ns, running_count);
    } else if (is_new && !is_late) {
        status_dropped("sparkTasks", 1);
    }
    leave(begun);
    if (!is_late)
        spark_labels_announce(&task);
    else if (is_new)
        spark_labels_catch_up(java_id, &task);
}

/* Takes back a late begin() if the task's own thread had counted it already. */
void NATIVE(withdraw)(JNIEnv *jni, jclass class, jlong java_id, jlong task_id)
{
    const int64_t begun = enter();
    struct running *task = running_on(java_id);
    if (task && task->task_id == task_id && !task->is_measured)
        forget(task);
    leave(begun);
}

/* False if the task has not begun. */
jboolean NATIVE(measure)(JNIEnv *jni, jclass class, jlong java_id, jlong run_ms, jlong cpu_ns,
                         jlong gc_ms, jlong input, jlong output, jlong shuffle_read,
                         jlong shuffle_records, jlong shuffle_write, jlong spill,
                         jlong memory_spill, jlong peak_execution)
{
    const int64_t begun = enter();
    struct running *task = running_on(java_id);
    if (task) {
        task->is_measured = true;
        task->metrics = (struct task_metrics){
            .run_ms = run_ms,
            .cpu_ns = cpu_ns,
            .gc_ms = gc_ms,
            .input_bytes = input,
            .output_bytes = output,
            .shuffle_read_bytes = shuffle_read,
            .shuffle_read_records = shuffle_records,
            .shuffle_write_bytes = shuffle_write,
            .spill_bytes = spill,
            .memory_spill_bytes = memory_spill,
            .peak_execution_bytes = peak_execution,
        };
    }
    leave(begun);
    return task != NULL;
}

void NATIVE(sendMetrics)(JNIEnv *jni, jclass class, jlong java_id)
{
    const int64_t begun = enter();
    struct running *task = running_on(java_id);
    if (task)
        task->sends_metrics = true;
    leave(begun);
}

void NATIVE(blame)(JNIEnv *jni, jclass class, jlong java_id, jstring failure)
{
    const char *name = (*jni)->GetStringUTFChars(jni, failure, NULL);
    if (!name)
        return;
    const int64_t begun = enter();
    struct running *task = running_on(java_id);
    if (task)
        snprintf(task->failure, sizeof task->failure, "%s", name);
    leave(begun);
    (*jni)->ReleaseStringUTFChars(jni, failure, name);
}

static bool count(const struct running *task, jint state)
{
    struct ended_task ended = {&task->task, TASK_SUCCEEDED, .failure = task->failure};
    if (state != STATE_FINISHED)
        ended.outcome = state == STATE_KILLED ? TASK_KILLED : TASK_FAILED;
    if (state == STATE_FINISHED || task->sends_metrics)
        ended.metrics = task->metrics;
    return task->is_measured && stage_totals_add_ended(&totals, &ended);
}

void NATIVE(end)(JNIEnv *jni, jclass class, jlong java_id, jlong task_id, jint state)
{
    if (state < STATE_FINISHED || state > STATE_KILLED)
        return;
    const int64_t begun = enter();
    struct running *task = running_on(java_id);
    if (task && task->task_id == task_id) {
        if (!count(task, state))
            status_dropped("sparkTasks", 1);
        forget(task);
    }
    leave(begun);
}

/* run() has returned. An executor that is stopping tells the driver of no failure. */
void NATIVE(abandon)(JNIEnv *jni, jclass class, jlong java_id)
{
    const int64_t begun = enter();
    struct running *task = running_on(java_id);
    if (task && occupancy.is_up && task->task.executor == current_executor &&
        hooks_are_active(&spark_task_hooks))
        status_dropped("sparkTasks", 1);
    if (task)
        forget(task);
    leave(begun);
}

/* The threads that help them. */

static size_t find_helper(const struct thread *thread)
{
    size_t i = 0;
    while (i < helper_count && helpers[i].thread != thread)
        i++;
    return i;
}

static void add_helper(struct thread *thread, int64_t task_id)
{
    for (size_t i = 0; i < running_count; i++) {
        if (running[i].task_id != task_id || running[i].task.executor != current_executor)
            continue;
        if (helper_count == MAX_HELPERS) {
            status_dropped("sparkHelperThreads", 1);
            return;
        }
        helpers[helper_count++] = (struct helper){thread, thread->serial, running[i].java_id};
        spark_labels_lend(thread, &running[i].task);
        return;
    }
}

/* A negative `task_id` stands for none. */
void NATIVE(workFor)(JNIEnv *jni, jclass class, jlong java_id, jlong task_id)
{
    struct thread *thread = thread_of_event();
    int64_t begun = enter();
    const bool runs_task = running_on(java_id) != NULL;
    const bool was_helper = find_helper(thread) < helper_count;
    leave(begun);
    if (runs_task || !thread)
        return;
    if (was_helper) {
        struct label_set former;
        thread_labels(thread, &former);
        pool_tasks_note_change(jni, thread, &former, NULL);
    }
    begun = enter();
    const size_t helper = find_helper(thread);
    if (helper < helper_count)
        dismiss(helper);
    add_helper(thread, task_id);
    leave(begun);
}

static const JNINativeMethod natives[] = {
    {"wantsSize", "(IZ)Z", (void *)NATIVE(wantsSize)},
    {"maxHeapSize", "()J", (void *)NATIVE(maxHeapSize)},
    {"up", "(I[J)V", (void *)NATIVE(up)},
    {"down", "(I)V", (void *)NATIVE(down)},
    {"begin", "(JJIIIIJZ)V", (void *)NATIVE(begin)},
    {"withdraw", "(JJ)V", (void *)NATIVE(withdraw)},
    {"measure", "(JJJJJJJJJJJJ)Z", (void *)NATIVE(measure)},
    {"sendMetrics", "(J)V", (void *)NATIVE(sendMetrics)},
    {"blame", "(JLjava/lang/String;)V", (void *)NATIVE(blame)},
    {"end", "(JJI)V", (void *)NATIVE(end)},
    {"abandon", "(J)V", (void *)NATIVE(abandon)},
    {"workFor", "(JJ)V", (void *)NATIVE(workFor)},
    {0},
};

#define SPARK "org/apache/spark/"
#define EXECUTOR SPARK "executor/Executor"
#define RUNNER EXECUTOR "$TaskRunner"
#define CLUSTER_BACKEND SPARK "executor/CoarseGrainedExecutorBackend"
#define LOCAL_BACKEND SPARK "scheduler/local/LocalSchedulerBackend"
#define STATUS_UPDATE "statusUpdate", "(JLscala/Enumeration$Value;"

static const struct hook hooks[] = {
    {CLUSTER_BACKEND, "<init>", "(", .exit = {"backendMade", "t"}},
    {CLUSTER_BACKEND, STATUS_UPDATE, .enter = {"reporting", "12"}},
    {LOCAL_BACKEND, "<init>", "(", .exit = {"backendMade", "t"}},
    {LOCAL_BACKEND, STATUS_UPDATE, .enter = {"reporting", "12"}},
    {EXECUTOR, "<init>", "(", .exit = {"executorMade", "t"}},
    {EXECUTOR, "reportHeartBeat", "()V", .enter = {"heartbeat", "t"}, .is_optional = true},
    {EXECUTOR, "stop", "()V", .enter = {"stopping", "t"}},
    {RUNNER, "run", "()V", .enter = {"running", "t"}, .exit = {"ran", ""}},
    {RUNNER, "setTaskFinishedAndClearInterruptStatus", "()V", .exit = {"finished", "t"}},
    {RUNNER, "collectAccumulatorsAndResetStatusOnFailure", "(", .exit = {"collected", ""}},
    {SPARK "ExceptionFailure", "<init>", "(Ljava/lang/Throwable;", .enter = {"failing", "1"}},
    {SPARK "shuffle/FetchFailedException", "toTaskFailedReason", "(", .enter = {"failing", "t"}},
    {SPARK "TaskContext$", "setTaskContext", "(L" SPARK "TaskContext;)V",
     .enter = {"contextSet", "1"}},
    {SPARK "TaskContext$", "unset", "()V", .enter = {"contextUnset", ""}},
};

static struct java_class size_class = {.files = spark_size_classes};
static struct java_class advice = {spark_task_classes, natives, .needs = &size_class};

const struct hook_set spark_task_hooks = {"spark_tasks", spark_hooks_are_wanted, &advice, hooks,
                                          JP_COUNT(hooks)};

/* The records. */

/* Without the hooks, tasks end unseen. So what is known does not outlast a time without them. */
static void start(JNIEnv *jni, const struct options *options)
{
    pthread_mutex_lock(&lock);
    if (!is_on || !spark_hooks_are_wanted(options)) {
        while (running_count)
            forget(&running[0]);
        stage_totals_free(&totals);
        occupancy = (struct occupancy){0};
        current_executor = 0;
    }
    is_on = spark_hooks_are_wanted(options);
    pthread_mutex_unlock(&lock);
}

/* One more drain follows. */
static void restore(JNIEnv *jni)
{
    pthread_mutex_lock(&lock);
    is_on = false;
    pthread_mutex_unlock(&lock);
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    if (jni ? pthread_mutex_lock(&lock) != 0 : !wait_briefly_for(&lock))
        return;
    const int64_t now_ns = jp_monotonic_nanos();
    size_t lost = 0;
    for (size_t i = 0; i < running_count; i++)
        lost += !stage_totals_add_running(&totals, &running[i].task,
                                          (now_ns - running[i].since_ns) / JP_NANOS_PER_MILLI);
    struct stage_totals stages = totals;
    totals = (struct stage_totals){0};
    const struct occupancy executor = occupancy_cut(&occupancy, now_ns);
    /* On a version that we do not know, a figure may be 0 only because its field is missing. */
    const bool is_trusted = !hooks_have_failed(&spark_task_hooks);
    while (!is_trusted && running_count)
        forget(&running[0]);
    pthread_mutex_unlock(&lock);

    if (is_trusted) {
        status_dropped("sparkRunningTasks", lost);
        stage_totals_emit(&stages, window, sink);
        occupancy_emit(&executor, window, sink);
    }
    stage_totals_free(&stages);
}

const struct profiler spark_tasks_profiler = {
    .name = "spark_tasks", .start = start, .drain = drain, .restore = restore};

/*
 * The kind `python`. Its hooks are a set of their own, so that either set works without the other.
 * The advice is JvmpulseSparkPython.java.
 */
#include "integrations/integrations.h"
#include "integrations/spark/executor/labels.h"
#include "integrations/spark/executor/python_workers.h"
#include "integrations/spark_python_classes.h"
#include "sampling/profiler.h"
#include "sampling/samples.h"
#include "support/cost.h"

static atomic_bool has_served; /* Until then, a task and a window cost nothing here. */

JNIEXPORT void JNICALL Java_java_lang_JvmpulseSparkPython_serve(JNIEnv *jni, jclass class,
                                                                jint pid);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseSparkPython_completing(JNIEnv *jni, jclass class);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseSparkPython_killing(JNIEnv *jni, jclass class);

void Java_java_lang_JvmpulseSparkPython_serve(JNIEnv *jni, jclass class, jint pid)
{
    if (!hooks_are_active(&spark_python_hooks))
        return;
    COST_SCOPE;
    struct label_set task;
    spark_labels_of_caller(&task);
    has_served = true;
    python_workers_serve(pid, &task);
}

/* The task's listeners come next. They close each worker that is not kept for another task. */
void Java_java_lang_JvmpulseSparkPython_completing(JNIEnv *jni, jclass class)
{
    if (!has_served)
        return;
    COST_SCOPE;
    struct label_set task;
    spark_labels_of_caller(&task);
    python_workers_read_task(&task);
}

void Java_java_lang_JvmpulseSparkPython_killing(JNIEnv *jni, jclass class)
{
    COST_SCOPE;
    python_workers_read_all();
}

static const JNINativeMethod natives[] = {
    {"serve", "(I)V", (void *)Java_java_lang_JvmpulseSparkPython_serve},
    {"completing", "()V", (void *)Java_java_lang_JvmpulseSparkPython_completing},
    {"killing", "()V", (void *)Java_java_lang_JvmpulseSparkPython_killing},
    {0},
};

#define FACTORY "org/apache/spark/api/python/PythonWorkerFactory"

static const struct hook hooks[] = {
    {FACTORY, "create", "()Lscala/Tuple2;", .exit = {"taken", "r"}},
    {FACTORY, "stopWorker", "(", .enter = {"killing", ""}},
    {FACTORY, "stop", "()V", .enter = {"killing", ""}},
    {"org/apache/spark/TaskContextImpl", "markTaskCompleted", "(", .enter = {"completing", ""}},
};

static bool is_wanted(const struct options *options)
{
    return options->spark && options->cpu_ns;
}

static struct java_class advice = {spark_python_classes, natives, .needs = NULL};

const struct hook_set spark_python_hooks = {"spark_python", is_wanted, &advice, hooks,
                                            JP_COUNT(hooks)};

static void start(JNIEnv *jni, const struct options *options)
{
    python_workers_set_on(is_wanted(options) && samples_start(JP_KIND_PYTHON, options, 0));
}

static void restore(JNIEnv *jni)
{
    python_workers_read_all();
    python_workers_set_on(false);
}

/* A worker that is killed from outside loses the time since this last ran. */
static void tick(void)
{
    if (!has_served)
        return;
    if (hooks_are_active(&spark_python_hooks))
        python_workers_read_all();
    else
        python_workers_set_on(false); /* We would not hear when one passes to another task. */
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    if (!has_served)
        return;
    python_workers_read_all();
    samples_drain(JP_KIND_PYTHON, jni, window, sink);
}

const struct profiler spark_python_profiler = {
    .name = "spark_python", .start = start, .drain = drain, .tick = tick, .restore = restore};

#include "integrations/flink_waits.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "support/status.h"

#include <string.h>

#define LOCAL_REFERENCES 64
#define ACC_STATIC 0x8
#define ANY_OBJECT "L"
#define FLINK_PATH_MAX 4
#define FLINK_TIMERS_MAX 3
#define WAIT_OTHER "other"

static const struct label_key wait_label = {.name = "wait"};

/* The way from a thread to its timers. It holds no reference. Only the wall thread uses it. */
static struct flink_task {
    uint32_t name_version; /* The thread's. A new name or a new thread starts afresh. */
    bool is_resolved;      /* The path and the timers are known, or that there are none. */
    uint8_t timer_count;   /* 0 unless the thread is a task's. */
    jfieldID path[FLINK_PATH_MAX];
    struct flink_timer {
        jfieldID gauge;
        jfieldID start;
        const char *wait;
    } timers[FLINK_TIMERS_MAX];
    const char *wait; /* The latest that was read. */
} tasks[THREADS_MAX];

/* From a Thread to its TaskIOMetricGroup. None of these fields changes while the thread runs. */
static const char *const paths[][FLINK_PATH_MAX] = {
    {"target", "metrics", "ioMetrics"},
    {"holder", "task", "metrics", "ioMetrics"},       /* Since JDK 19. */
    {"this$0", "environment", "metrics", "ioMetrics"} /* The thread of a SourceFunction. */
};

static const struct {
    const char *field;
    const char *wait;
} gauges[] = {
    {"hardBackPressuredTimePerSecond", "backPressured"},
    {"softBackPressuredTimePerSecond", "backPressured"},
    {"backPressuredTimePerSecond", "backPressured"}, /* A TimerGauge before Flink 1.15. */
    {"idleTimePerSecond", "idle"},
};

static bool field_is(jclass class, jfieldID field, const char *name, const char *type_prefix)
{
    jvmtiEnv *env = jvm_env();
    char *its_name = NULL;
    char *type = NULL;
    jint modifiers = 0;
    const bool matches =
        !(*env)->GetFieldName(env, class, field, &its_name, &type, NULL) &&
        strcmp(its_name, name) == 0 && strncmp(type, type_prefix, strlen(type_prefix)) == 0 &&
        !(*env)->GetFieldModifiers(env, class, field, &modifiers) && !(modifiers & ACC_STATIC);
    jvm_free(its_name);
    jvm_free(type);
    return matches;
}

/* GetFieldID would need the exact type, and would throw where there is no such field. */
static jfieldID find_field(JNIEnv *jni, jobject object, const char *name, const char *type_prefix)
{
    jfieldID found = NULL;
    for (jclass class = object ? (*jni)->GetObjectClass(jni, object) : NULL; class;) {
        jint count = 0;
        jfieldID *fields = NULL;
        if ((*jvm_env())->GetClassFields(jvm_env(), class, &count, &fields))
            count = 0;
        for (jint i = 0; i < count && !found; i++)
            found = field_is(class, fields[i], name, type_prefix) ? fields[i] : NULL;
        jvm_free(fields);
        jclass parent = found ? NULL : (*jni)->GetSuperclass(jni, class);
        (*jni)->DeleteLocalRef(jni, class);
        class = parent;
    }
    return found;
}

static jobject read_field(JNIEnv *jni, jobject object, jfieldID field)
{
    return object && field ? (*jni)->GetObjectField(jni, object, field) : NULL;
}

/* Returns the metric group, or NULL. `owner` gets the Task or Environment that holds the metrics.
 */
static jobject find_metrics(JNIEnv *jni, jobject thread, struct flink_task *task, jobject *owner)
{
    for (size_t i = 0; i < JP_COUNT(paths); i++) {
        jobject at = thread;
        memset((void *)task->path, 0, sizeof(task->path));
        for (size_t step = 0; at && step < FLINK_PATH_MAX && paths[i][step]; step++) {
            if (strcmp(paths[i][step], "metrics") == 0)
                *owner = at;
            task->path[step] = find_field(jni, at, paths[i][step], ANY_OBJECT);
            at = read_field(jni, at, task->path[step]);
        }
        if (at)
            return at;
    }
    return NULL;
}

static void find_timers(JNIEnv *jni, jobject metrics, struct flink_task *task)
{
    for (size_t i = 0; i < JP_COUNT(gauges) && task->timer_count < FLINK_TIMERS_MAX; i++) {
        jfieldID field = find_field(jni, metrics, gauges[i].field, ANY_OBJECT);
        jobject gauge = read_field(jni, metrics, field);
        jfieldID start = find_field(jni, gauge, "currentMeasurementStartTS", "J");
        if (!start)
            start = find_field(jni, gauge, "currentMeasurementStart", "J");
        if (start)
            task->timers[task->timer_count++] = (struct flink_timer){field, start, gauges[i].wait};
    }
    if (task->timer_count == 0)
        status_warn("this version of Flink keeps its timers elsewhere, so back-pressure and "
                    "idleness are not told apart");
}

static void resolve(JNIEnv *jni, jobject thread, struct flink_task *task)
{
    jobject owner = NULL;
    jobject metrics = find_metrics(jni, thread, task, &owner);
    jfieldID field = metrics ? find_field(jni, owner, "invokable", ANY_OBJECT) : NULL;
    jobject invokable = read_field(jni, owner, field);
    task->is_resolved = !field || invokable; /* Else the task is still being deployed. */
    /* A SourceFunction works on a thread of its own, while the task's first thread only waits. */
    if (metrics && task->is_resolved && !find_field(jni, invokable, "sourceThread", ANY_OBJECT))
        find_timers(jni, metrics, task);
}

static const char *read_timers(JNIEnv *jni, jobject thread, const struct flink_task *task)
{
    jobject metrics = thread;
    for (size_t step = 0; step < FLINK_PATH_MAX && task->path[step]; step++)
        metrics = read_field(jni, metrics, task->path[step]);
    for (size_t i = 0; i < task->timer_count; i++) {
        jobject gauge = read_field(jni, metrics, task->timers[i].gauge);
        if (gauge && (*jni)->GetLongField(jni, gauge, task->timers[i].start) != 0)
            return task->timers[i].wait;
    }
    return WAIT_OTHER;
}

static const char *read_wait(JNIEnv *jni, jobject thread, struct flink_task *task)
{
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        jvm_clear_exception(jni);
        return NULL;
    }
    if (!task->is_resolved)
        resolve(jni, thread, task);
    const char *wait = task->timer_count > 0 ? read_timers(jni, thread, task) : NULL;
    (*jni)->PopLocalFrame(jni, NULL);
    return wait;
}

void flink_label_sleeper(const struct sleeper *sleeper, struct label_set *labels)
{
    struct thread *thread = sleeper->thread;
    const uint32_t version = thread->name_version;
    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    if (!strstr(name, ")#")) /* As in "map (1/4)#0". */
        return;

    struct flink_task *task = &tasks[thread_slot(thread)];
    if (task->name_version != version)
        *task = (struct flink_task){.name_version = version};
    if (task->is_resolved && task->timer_count == 0)
        return;
    /* The timers are read through JNI, so during a pause the latest reading has to do. */
    jthread java = sleeper->jvm_is_paused ? NULL : thread_borrow(thread);
    if (java) {
        /* Had the slot passed to another thread meanwhile, the path would not fit its object. */
        if (version == thread->name_version)
            task->wait = read_wait(sleeper->jni, java, task);
        thread_return(sleeper->jni, thread, java);
    }
    if (task->wait)
        label_set_add(labels, &wait_label, sleeper->is_stopped ? WAIT_OTHER : task->wait);
}

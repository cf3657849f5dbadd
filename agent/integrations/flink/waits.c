#include "integrations/flink/waits.h"

#include "integrations/flink/fields.h"
#include "integrations/flink/tasks.h"
#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "support/status.h"

#include <string.h>

#define LOCAL_REFERENCES 64
#define FLINK_PATH_MAX 4
#define FLINK_TIMERS_MAX 3
#define WAIT_OTHER "other"
#define NO_TIMERS                                                             \
    "this version of Flink keeps its timers elsewhere, so back-pressure and " \
    "idleness are not told apart"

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

/* Each set is all the timers of some versions. With one left out, its waits would read as work. */
static const struct gauge {
    const char *field;
    const char *wait;
} gauge_sets[][FLINK_TIMERS_MAX] = {
    {
        {"hardBackPressuredTimePerSecond", "backPressured"},
        {"softBackPressuredTimePerSecond", "backPressured"},
        {"idleTimePerSecond", "idle"},
    },
    {
        /* Before Flink 1.15. */
        {"backPressuredTimePerSecond", "backPressured"},
        {"idleTimePerSecond", "idle"},
    },
};

/* The metric group, or NULL. `owner` gets the Task or Environment that holds the metrics. */
static jobject find_metrics(JNIEnv *jni, jobject thread, struct flink_task *task, jobject *owner)
{
    for (size_t i = 0; i < JP_COUNT(paths); i++) {
        jobject at = thread;
        memset((void *)task->path, 0, sizeof(task->path));
        for (size_t step = 0; at && step < FLINK_PATH_MAX && paths[i][step]; step++) {
            if (strcmp(paths[i][step], "metrics") == 0)
                *owner = at;
            task->path[step] = flink_find_field(jni, at, paths[i][step], ANY_OBJECT);
            at = flink_read_field(jni, at, task->path[step]);
        }
        if (at)
            return at;
    }
    return NULL;
}

/* Returns the number of timers in the set, or 0 if one of them is missing. */
static uint8_t find_timers(JNIEnv *jni, jobject metrics, const struct gauge *set,
                           struct flink_timer *timers)
{
    uint8_t count = 0;
    for (; count < FLINK_TIMERS_MAX && set[count].field; count++) {
        jfieldID field = flink_find_field(jni, metrics, set[count].field, ANY_OBJECT);
        jobject gauge = flink_read_field(jni, metrics, field);
        jfieldID start = flink_find_field(jni, gauge, "currentMeasurementStartTS", "J");
        if (!start)
            start = flink_find_field(jni, gauge, "currentMeasurementStart", "J");
        if (!start)
            return 0;
        timers[count] = (struct flink_timer){field, start, set[count].wait};
    }
    return count;
}

static void resolve(JNIEnv *jni, jobject thread, struct flink_task *task)
{
    jobject owner = NULL;
    jobject metrics = find_metrics(jni, thread, task, &owner);
    jfieldID field = metrics ? flink_find_field(jni, owner, "invokable", ANY_OBJECT) : NULL;
    jobject invokable = flink_read_field(jni, owner, field);
    task->is_resolved = !field || invokable; /* Else the task is still being deployed. */
    /* A SourceFunction works on a thread of its own, while the task's first thread only waits. */
    if (!task->is_resolved || flink_find_field(jni, invokable, "sourceThread", ANY_OBJECT))
        return;
    for (size_t i = 0; i < JP_COUNT(gauge_sets) && task->timer_count == 0; i++)
        task->timer_count = find_timers(jni, metrics, gauge_sets[i], task->timers);
    if (task->timer_count == 0 && (metrics || flink_task_of(jni, thread))) {
        status_warn(NO_TIMERS);
        status_off("flink.waits", NO_TIMERS);
    }
}

static const char *read_timers(JNIEnv *jni, jobject thread, const struct flink_task *task)
{
    jobject metrics = thread;
    for (size_t step = 0; step < FLINK_PATH_MAX && task->path[step]; step++)
        metrics = flink_read_field(jni, metrics, task->path[step]);
    for (size_t i = 0; i < task->timer_count; i++) {
        jobject gauge = flink_read_field(jni, metrics, task->timers[i].gauge);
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

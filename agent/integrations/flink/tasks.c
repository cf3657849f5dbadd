#include "integrations/flink/tasks.h"

#include "integrations/flink/fields.h"
#include "integrations/flink/graph.h"
#include "integrations/flink/names.h"
#include "integrations/flink/processes.h"
#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "sampling/profiler.h"
#include "support/cost.h"
#include "support/status.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TASK_CLASS "Lorg/apache/flink/runtime/taskmanager/Task;"
#define JOB_FEATURE "flink.job"

enum {
    LOCAL_REFERENCES = 32,
    /* The collector relies on this: see query/back_pressure.c. */
    GRAPH_PERIOD_MS = 60000,
};

static const struct label_key job_label = {.name = "job"};

/* Of java.lang.Thread. They are set before `has_fields`. */
static struct {
    jfieldID holder; /* Since JDK 19, the object that has `runnable`. */
    jfieldID runnable;
    jfieldID name;
    jfieldID loader;
} thread_fields;
static atomic_bool has_fields;

static jvmtiEnv *env;
static atomic_bool is_recording;
static atomic_bool has_met_task;
/* For each slot, the serial of the latest of its threads that ran a Task. */
static _Atomic uint32_t task_serials[THREADS_MAX];
/* The period in which the graph of all running tasks was last recorded. */
static _Atomic int64_t graph_period;

static void find_thread_fields(JNIEnv *jni)
{
    thread_fields.name = jvm_thread_field(jni, "name", "Ljava/lang/String;");
    thread_fields.loader = jvm_thread_field(jni, "contextClassLoader", "Ljava/lang/ClassLoader;");
    if (jvm_version() < 19) {
        thread_fields.runnable = jvm_thread_field(jni, "target", "Ljava/lang/Runnable;");
    } else {
        thread_fields.holder = jvm_thread_field(jni, "holder", "Ljava/lang/Thread$FieldHolder;");
        jclass holder =
            thread_fields.holder ? jvm_boot_class(jni, "java/lang/Thread$FieldHolder") : NULL;
        thread_fields.runnable = jvm_field(jni, holder, "task", "Ljava/lang/Runnable;");
        (*jni)->DeleteLocalRef(jni, holder);
    }
    has_fields = true;
}

jobject flink_task_of(JNIEnv *jni, jobject thread)
{
    if (!has_fields)
        return NULL;
    if (thread_fields.holder)
        thread = flink_read_field(jni, thread, thread_fields.holder);
    jobject runnable = flink_read_field(jni, thread, thread_fields.runnable);
    char *signature = runnable ? jvm_signature_of(jni, runnable) : NULL;
    const bool is_task = signature && strcmp(signature, TASK_CLASS) == 0;
    jvm_free(signature);
    return is_task ? runnable : NULL;
}

/* From the Thread, since the registry has no name yet for one that is starting. */
static void read_name(JNIEnv *jni, jthread java, char name[THREAD_NAME_SIZE])
{
    JP_AUTO_FREE char *whole =
        flink_copy_string(jni, flink_read_field(jni, java, thread_fields.name));
    thread_name_fit(whole ? whole : "", name);
}

static bool is_task(const struct thread *thread)
{
    return thread->jni && task_serials[thread_slot(thread)] == thread->serial;
}

/* False if the thread has no job. */
static bool job_of_thread(const struct thread *thread, char job[FLINK_JOB_SIZE])
{
    struct label_set labels;
    struct label label;
    thread_labels(thread, &labels);
    for (size_t offset = 0; label_set_next(&labels, &offset, &label);) {
        if (label.key == &job_label) {
            snprintf(job, FLINK_JOB_SIZE, "%s", label.value);
            return true;
        }
    }
    return false;
}

/* The job's metric group has its name in every version, and the Task itself only since 1.19. */
static bool job_of_task(JNIEnv *jni, jobject task, char job[FLINK_JOB_SIZE])
{
    jobject group = flink_object(jni, flink_object(jni, task, "metrics"), "parent");
    JP_AUTO_FREE char *name = flink_text(jni, group, "jobName");
    char id[FLINK_ID_SIZE];
    if (!name || !flink_id(jni, flink_object(jni, group, "jobId"), id)) {
        status_off(JOB_FEATURE, "this version of Flink keeps a job's name elsewhere, so samples "
                                "have no job, and the cause of back pressure is not known");
        return false;
    }
    flink_job_label(name, id, job);
    return true;
}

/* Whether the task has this context class loader: 1, 0, or -1 if that cannot be read just now. */
static int has_loader(JNIEnv *jni, struct thread *task, jobject loader)
{
    jthread java = thread_borrow(task);
    if (!java)
        return -1;
    jobject its_loader = flink_read_field(jni, java, thread_fields.loader);
    thread_return(jni, task, java);
    const bool is_same = (*jni)->IsSameObject(jni, its_loader, loader);
    (*jni)->DeleteLocalRef(jni, its_loader);
    return is_same;
}

static bool job_of_helper(JNIEnv *jni, jthread java, const char *served, char job[FLINK_JOB_SIZE])
{
    jobject loader = flink_read_field(jni, java, thread_fields.loader);
    bool is_found = false;
    *job = '\0';
    for (uint32_t i = 0; loader && i < thread_registry.slots_used; i++) {
        struct thread *task = &thread_registry.slots[i];
        if (!is_task(task))
            continue;
        char name[THREAD_NAME_SIZE];
        thread_name(task, name);
        const int fits = *served && strcmp(name, served) != 0 ? 0 : has_loader(jni, task, loader);
        if (fits == 0)
            continue;
        char its_job[FLINK_JOB_SIZE];
        if (!job_of_thread(task, its_job) || (*job && strcmp(job, its_job) != 0))
            return false;
        memcpy(job, its_job, FLINK_JOB_SIZE);
        is_found |= fits > 0;
    }
    return is_found;
}

struct finding {
    bool is_task;
    char job[FLINK_JOB_SIZE]; /* Empty if the thread has none. */
};

static void examine_task(JNIEnv *jni, jthread java, jobject task, struct finding *out)
{
    has_met_task = true;
    out->is_task = true;
    const bool has_job = job_of_task(jni, task, out->job);
    char name[THREAD_NAME_SIZE];
    char operator_name[THREAD_NAME_SIZE];
    read_name(jni, java, name);
    if (!flink_operator_of(name, operator_name))
        status_off("flink.operators",
                   "a Flink task's thread is not named as in \"map (1/4)#0\", so its samples have "
                   "no operator");
    else if (has_job && is_recording)
        flink_graph_note(jni, task, out->job, operator_name);
}

static struct finding examine(JNIEnv *jni, jthread java)
{
    struct finding found = {0};
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        jvm_clear_exception(jni);
        return found;
    }
    jobject task = flink_task_of(jni, java);
    if (task) {
        examine_task(jni, java, task, &found);
    } else if (has_met_task) {
        char name[THREAD_NAME_SIZE];
        read_name(jni, java, name);
        const char *served = flink_served_task(name);
        if (served && !job_of_helper(jni, java, served, found.job))
            *found.job = '\0';
    }
    (*jni)->PopLocalFrame(jni, NULL);
    return found;
}

static void apply(struct thread *thread, uint32_t serial, const struct finding *found)
{
    char known[FLINK_JOB_SIZE];
    if (*found->job && !job_of_thread(thread, known))
        thread_set_label(thread, &job_label, found->job);
    if (found->is_task)
        task_serials[thread_slot(thread)] = serial;
}

/*
 * The JVM calls its environments in the order in which they were made. So this runs before the
 * registry names the thread, and no sample has an operator but not yet its job.
 */
static void JNICALL on_thread_start(jvmtiEnv *unused, JNIEnv *jni, jthread java)
{
    COST_SCOPE;
    const struct finding found = examine(jni, java);
    struct thread *thread = found.is_task || *found.job ? threads_add(gettid()) : NULL;
    if (thread)
        apply(thread, thread->serial, &found);
}

static void examine_running(JNIEnv *jni, struct thread *thread)
{
    const uint32_t serial = thread->serial;
    jthread borrowed = thread_borrow(thread);
    if (!borrowed)
        return;
    /* Given back at once, as the wall profile cannot read a thread that is lent. */
    jthread java = (*jni)->NewLocalRef(jni, borrowed);
    thread_return(jni, thread, borrowed);
    const struct finding found = examine(jni, java);
    (*jni)->DeleteLocalRef(jni, java);
    if (thread->serial == serial) /* Else the slot has passed to another thread. */
        apply(thread, serial, &found);
}

/*
 * Tasks that started before the agent, and those whose graph is due again. `are_all_suspect` also
 * tries the threads whose names are not a task's.
 */
static void examine_tasks(JNIEnv *jni, bool are_all_suspect, bool is_graph_due)
{
    bool has_met_name = false;
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        struct thread *thread = &thread_registry.slots[i];
        if (!thread->jni)
            continue;
        char name[THREAD_NAME_SIZE];
        char operator_name[THREAD_NAME_SIZE];
        thread_name(thread, name);
        const bool is_named = flink_operator_of(name, operator_name);
        has_met_name |= is_named;
        if (is_task(thread) ? is_graph_due && is_named
                            : are_all_suspect || (is_named && !flink_served_task(name)))
            examine_running(jni, thread);
    }
    if (has_met_name && !has_met_task && flink_is_task_manager())
        status_off(JOB_FEATURE,
                   "this version of Flink does not run its tasks in the known class, so samples "
                   "have no job, and the cause of back pressure is not known");
}

/* Helpers that started before the agent, or whose task could not be read when they did. */
static void examine_helpers(JNIEnv *jni)
{
    for (uint32_t i = 0; has_met_task && i < thread_registry.slots_used; i++) {
        struct thread *thread = &thread_registry.slots[i];
        char name[THREAD_NAME_SIZE];
        char job[FLINK_JOB_SIZE];
        thread_name(thread, name);
        if (thread->jni && flink_served_task(name) && !job_of_thread(thread, job))
            examine_running(jni, thread);
    }
}

static void load(const struct options *options)
{
    threads_load();
    env = jvm_listen_shared(NULL, &(jvmtiEventCallbacks){.ThreadStart = on_thread_start});
}

static void start(JNIEnv *jni, const struct options *options)
{
    graph_period = -1;
    is_recording = true;
    if (has_fields || !threads_start(jni))
        return;
    find_thread_fields(jni);
    jvm_enable(env, JVMTI_EVENT_THREAD_START, true);
    examine_tasks(jni, true, false);
    examine_helpers(jni);
}

/* A report has no `jni`, and leaves the records to the next window, if there is one. */
static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    if (!jni || !has_fields || (!has_met_task && !flink_is_task_manager()))
        return;
    const int64_t period = window->start_ms / GRAPH_PERIOD_MS;
    examine_tasks(jni, false, atomic_exchange(&graph_period, period) != period);
    examine_helpers(jni);
    flink_graph_drain(window, sink);
}

/* Threads are still labelled, as they are still named, so that a later start finds them ready. */
static void stop(JNIEnv *jni)
{
    is_recording = false;
}

const struct profiler flink_profiler = {.name = "flink",
                                        .enters_jvm = true,
                                        .load = load,
                                        .start = start,
                                        .drain = drain,
                                        .stop = stop};

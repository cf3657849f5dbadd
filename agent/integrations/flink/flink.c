/*
 * Flink: why a task sleeps, the operator and subtask in a thread's name, the names of generated
 * classes, and the process's place in a cluster.
 */
#include "integrations/integrations.h"
#include "jvm/jvm.h"
#include "jvmpulse/ascii.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"
#include "support/status.h"

#include <classfile_constants.h>
#include <stdio.h>
#include <string.h>

/*
 * Why a Flink task's thread sleeps. Its stack does not say: it waits in its mailbox both for input
 * and for room in its output. The timers behind Flink's own metrics do, and are read here as plain
 * fields, so that no Java code runs and no lock is taken.
 */

#define LOCAL_REFERENCES 64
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
        !(*env)->GetFieldModifiers(env, class, field, &modifiers) && !(modifiers & JVM_ACC_STATIC);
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

/* Adds `wait` as "backPressured", "idle" or "other", if the thread does a task's work. */
static void label_sleeper(const struct sleeper *sleeper, struct label_set *labels)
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

/* The names of threads and classes, and the cluster. */

#define FLINK "org.apache.flink."

#define MAX_NESTING 8

/* A longer operator keeps its start and end, around a hash of the whole. */
#define OPERATOR_MAX 192
#define OPERATOR_HEAD 120
#define OPERATOR_TAIL 56

static const struct label_key operator_label = {.name = "operator"};
static const struct label_key subtask_label = {.name = "subtask"};

/* Threads whose names end in that of the Flink task which they serve. */
static const struct companion {
    const char *prefix;
    const char *thread;
    bool does_its_work;
} companions[] = {
    {"Legacy Source Thread - ", "Legacy Source Thread", true},
    {"Source Data Fetcher for ", "Source Data Fetcher", true},
    {"Kafka Fetcher for ", "Source Data Fetcher", true},
    {"OutputFlusher for ", "OutputFlusher", false},
    {"Time Trigger for ", "Time Trigger", false},
    {"System Time Trigger for ", "System Time Trigger", false},
    {"Kafka Partition Discovery for ", "Kafka Partition Discovery", false},
    {"Channel state writer ", "Channel state writer", false},
    {"Async calls on ", "Async calls", false},
    {"", "Flink task", true},
};

/* Offsets into `<prefix><operator> (<subtask from 1>/<parallelism>)#<attempt>`. */
struct flink_name {
    size_t start;
    size_t end;
    unsigned long subtask;
};

static const struct companion *companion_of(const char *name)
{
    const struct companion *companion = companions;
    while (strncmp(name, companion->prefix, strlen(companion->prefix)) != 0)
        companion++;
    return companion;
}

/* Moves `end` back over a number of up to six digits, and the mark before it. */
static bool back_over_number(const char *name, size_t *end, const char *mark, unsigned long *number)
{
    size_t start = *end;
    while (start > 0 && *end - start < 6 && jp_is_digit(name[start - 1]))
        start--;
    const size_t size = strlen(mark);
    if (start == *end || start < size || memcmp(name + start - size, mark, size) != 0)
        return false;
    *number = strtoul(name + start, NULL, 10);
    *end = start - size;
    return true;
}

/* From the right, because an operator's name can hold anything. */
static bool parse_flink(const char *name, struct flink_name *out)
{
    unsigned long attempt;
    unsigned long parallelism;
    out->start = strlen(companion_of(name)->prefix);
    out->end = strlen(name);
    return back_over_number(name, &out->end, ")#", &attempt) &&
           back_over_number(name, &out->end, "/", &parallelism) &&
           back_over_number(name, &out->end, " (", &out->subtask) && out->end > out->start &&
           out->subtask >= 1 && out->subtask <= parallelism;
}

/* The cut depends on the operator alone, so that a task and its source thread agree on it. */
static bool fit_name(const char *name, char fitted[THREAD_NAME_SIZE])
{
    struct flink_name flink;
    if (!parse_flink(name, &flink) || flink.end - flink.start <= OPERATOR_MAX)
        return false;
    uint32_t hash = 2166136261U;
    for (size_t i = flink.start; i < flink.end; i++)
        hash = (hash ^ (unsigned char)name[i]) * 16777619U;
    size_t head = flink.start + OPERATOR_HEAD;
    size_t tail = flink.end - OPERATOR_TAIL;
    while (head > flink.start && jvm_continues_character(name + head))
        head--;
    while (jvm_continues_character(name + tail))
        tail++;
    snprintf(fitted, THREAD_NAME_SIZE, "%.*s...%08x...%s", (int)head, name, hash, name + tail);
    return true;
}

static bool label_name(const char *name, struct label_set *labels)
{
    const struct companion *companion = companion_of(name);
    struct flink_name flink;
    const bool names_subtask = parse_flink(name, &flink);
    if (!names_subtask && !*companion->prefix)
        return false;
    label_set_add(labels, &thread_label, companion->thread);
    if (names_subtask && companion->does_its_work) {
        char value[THREAD_NAME_SIZE];
        snprintf(value, sizeof value, "%.*s", (int)(flink.end - flink.start), name + flink.start);
        label_set_add(labels, &operator_label, value);
        snprintf(value, sizeof value, "%lu", flink.subtask - 1);
        label_set_add(labels, &subtask_label, value);
    }
    return true;
}

/*
 * Flink's planner has Janino compile classes such as `StreamExecCalc$56`, in no package. Only one
 * of these words in the name tells them from an anonymous class.
 */
static const char *const generated_class_words[] = {
    "StreamExec",
    "BatchExec",
    "BatchNestedLoopJoin",
    "LongHashJoinOperator",
    "AggsHandler",
    "AggregateHelper",
    "WithKeys",
    "WithoutKeys",
    "HashWinAgg",
    "Equaliser",
    "KeyProjection",
    "HashPartitioner",
    "SourceConversion",
    "SinkConversion",
    "WatermarkGenerator",
    "LookupFunction",
    "ConditionFunction",
    "ExpressionReducer",
    "TableFunc",
    "TableCalcMapFunction",
    "MatchRecognize",
};

/* Drops the counter, `$56` or `$i56`, before the name's end or the `$` of a nested class. */
static void simplify_class_name(char *name)
{
    size_t length = 0;
    while (jp_is_alpha(name[length]))
        length++;
    if (name[length] != '$')
        return;
    const char *digits = name + length + (name[length + 1] == 'i' ? 2 : 1);
    const char *rest = digits + strspn(digits, "0123456789");
    if (rest == digits || (*rest && *rest != '$'))
        return;
    for (size_t i = 0; i < JP_COUNT(generated_class_words); i++) {
        if (memmem(name, length, generated_class_words[i], strlen(generated_class_words[i]))) {
            memmove(name + length, rest, strlen(rest) + 1);
            return;
        }
    }
}

/* The mappings around a line of the configuration file, and how much of the key they have matched.
 */
struct level {
    size_t indent;
    const char *rest; /* NULL if they lead elsewhere. */
};

static void copy_scalar(const char *text, char *value, size_t size)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    const char *quote = *text == '"' || *text == '\'' ? memchr(text + 1, *text, length - 1) : NULL;
    if (quote) {
        length = (size_t)(quote - ++text);
    } else {
        const char *comment = *text == '#' ? text : memmem(text, length, " #", 2);
        length = comment ? (size_t)(comment - text) : length;
        while (length > 0 && strchr(" \t", text[length - 1]))
            length--;
    }
    if (length > 0)
        snprintf(value, size, "%.*s", (int)length, text);
}

/*
 * Copies the last value of a dotted key in the configuration file, which is flat (flink-conf.yaml)
 * or nested. Leaves `value` alone if there is none.
 */
static void config_value(const char *config, const char *key, char *value, size_t size)
{
    struct level levels[MAX_NESTING];
    size_t depth = 0;
    JP_AUTO_FREE char *copy = strdup(config);
    for (char *lines = copy; lines;) {
        const char *text = jp_cut_line(&lines);
        const size_t indent = strspn(text, " ");
        const char *name = text + indent;
        const size_t length = strcspn(name, ":#");
        if (name[length] != ':')
            continue;
        while (depth > 0 && levels[depth - 1].indent >= indent)
            depth--;
        const char *wanted = depth > 0 ? levels[depth - 1].rest : key;
        const char *rest = wanted && strncmp(wanted, name, length) == 0 ? wanted + length : NULL;
        if (rest && !*rest)
            copy_scalar(name + length + 1, value, size);
        if (depth < MAX_NESTING)
            levels[depth++] = (struct level){indent, rest && *rest == '.' ? rest + 1 : NULL};
    }
}

/* Arguments, as `-D key=value` or `-Dkey=value`, come before the file. */
static void offer_setting(cluster_text value, const char *command, const char *config,
                          const char *key)
{
    cluster_text mark;
    snprintf(mark, sizeof mark, " -D %s=", key);
    cluster_offer_after(value, command, mark);
    snprintf(mark, sizeof mark, " -D%s=", key);
    cluster_offer_after(value, command, mark);
    if (!*value && config)
        config_value(config, key, value, CLUSTER_TEXT_SIZE);
}

static char *read_flink_config(const struct process_facts *facts)
{
    cluster_text folder = "";
    cluster_offer_after(folder, facts->command, " --configDir ");
    cluster_offer(folder, facts_variable(facts, "FLINK_CONF_DIR"));
    cluster_offer(folder, ".");
    char *config = facts->read_file(folder, "flink-conf.yaml");
    if (config && *config)
        return config;
    free(config);
    return facts->read_file(folder, "config.yaml");
}

/* A standalone cluster has no id, but all its processes know where the JobManager listens. */
static void offer_flink_address(cluster_text value, const struct process_facts *facts,
                                const char *config)
{
    cluster_text address = "";
    cluster_text port = "";
    offer_setting(address, facts->command, config, "jobmanager.rpc.address");
    offer_setting(port, facts->command, config, "jobmanager.rpc.port");
    cluster_offer(port, "6123");
    const bool is_local = strcmp(address, "localhost") == 0 || strncmp(address, "127.", 4) == 0;
    if (*address && !*value)
        snprintf(value, CLUSTER_TEXT_SIZE, "flink-%.200s:%.5s", is_local ? facts->host : address,
                 port);
}

static void flink_process(const struct process_facts *facts, const char *config,
                          struct cluster *out)
{
    const char *command = facts->command;
    if (strstr(command, FLINK "yarn.") == command) {
        cluster_offer(out->app_id, facts_variable(facts, "_APP_ID"));
        cluster_offer_yarn_application(out->app_id, facts, "log.file");
    }
    offer_setting(out->app_id, command, config, "kubernetes.cluster-id");
    offer_setting(out->app_id, command, config, "high-availability.cluster-id");
    offer_flink_address(out->app_id, facts, config);
    offer_setting(out->service, command, config, "kubernetes.cluster-id");
    offer_setting(out->service, command, config, "yarn.application.name");
    cluster_offer(out->service, "flink");
}

static void flink_job_manager(const struct process_facts *facts, struct cluster *out)
{
    JP_AUTO_FREE char *config = read_flink_config(facts);
    flink_process(facts, config, out);
    out->role = "jobmanager";
}

static void flink_task_manager(const struct process_facts *facts, struct cluster *out)
{
    JP_AUTO_FREE char *config = read_flink_config(facts);
    flink_process(facts, config, out);
    out->role = "taskmanager";
    offer_setting(out->executor, facts->command, config, "taskmanager.resource-id");
    cluster_offer(out->executor, facts_variable(facts, "_FLINK_CONTAINER_ID"));
    if (!*out->executor)
        snprintf(out->executor, sizeof out->executor, "%s:%d", facts->host, facts->pid);
}

static const struct {
    const char *main_class;
    void (*describe)(const struct process_facts *facts, struct cluster *out);
} launchers[] = {
    {FLINK "runtime.taskexecutor.TaskManagerRunner", flink_task_manager},
    {FLINK "yarn.YarnTaskExecutorRunner", flink_task_manager},
    {FLINK "kubernetes.taskmanager.KubernetesTaskExecutorRunner", flink_task_manager},
    {FLINK "runtime.entrypoint.StandaloneSessionClusterEntrypoint", flink_job_manager},
    {FLINK "container.entrypoint.StandaloneApplicationClusterEntryPoint", flink_job_manager},
    {FLINK "yarn.entrypoint.YarnSessionClusterEntrypoint", flink_job_manager},
    {FLINK "yarn.entrypoint.YarnJobClusterEntrypoint", flink_job_manager},
    {FLINK "yarn.entrypoint.YarnApplicationClusterEntryPoint", flink_job_manager},
    {FLINK "kubernetes.entrypoint.KubernetesSessionClusterEntrypoint", flink_job_manager},
    {FLINK "kubernetes.entrypoint.KubernetesApplicationClusterEntrypoint", flink_job_manager},
};

static bool detect(const struct process_facts *facts, struct cluster *out)
{
    for (size_t i = 0; i < JP_COUNT(launchers); i++) {
        if (facts_main_class_is(facts, launchers[i].main_class)) {
            launchers[i].describe(facts, out);
            return true;
        }
    }
    return false;
}

const struct integration flink_integration = {
    .threads = {.fit_name = fit_name, .label_name = label_name, .label_sleeper = label_sleeper},
    .cluster = {.detect = detect},
    .simplify_class_name = simplify_class_name,
};

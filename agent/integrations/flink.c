/*
 * Flink: the operator and subtask in a thread's name, the names of generated classes, and the
 * process's place in a cluster.
 */
#include "integrations/flink_waits.h"
#include "integrations/integrations.h"
#include "jvm/jvm.h"
#include "jvmpulse/ascii.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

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
    .threads = {.fit_name = fit_name,
                .label_name = label_name,
                .label_sleeper = flink_label_sleeper},
    .cluster = {.detect = detect},
    .simplify_class_name = simplify_class_name,
};

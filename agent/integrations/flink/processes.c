#include "integrations/flink/processes.h"

#include "jvmpulse/text.h"
#include "jvmpulse/util.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define FLINK "org.apache.flink."

#define MAX_NESTING 8

static atomic_bool is_task_manager;

/* The mappings around a line of the configuration file, and how much of the key they match. */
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
    is_task_manager = true;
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

bool flink_detect(const struct process_facts *facts, struct cluster *out)
{
    for (size_t i = 0; i < JP_COUNT(launchers); i++) {
        if (facts_main_class_is(facts, launchers[i].main_class)) {
            launchers[i].describe(facts, out);
            return true;
        }
    }
    return false;
}

bool flink_is_task_manager(void)
{
    return is_task_manager;
}

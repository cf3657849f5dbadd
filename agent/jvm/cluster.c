#include "jvm/cluster.h"

#include "jvm/flink_config.h"
#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

#define SPARK "org.apache.spark."
#define FLINK "org.apache.flink."

typedef char text[CLUSTER_TEXT_SIZE];

/* The first source that knows a value wins, so these two leave one that is set alone. */
static void offer_part(text value, const char *candidate, size_t size)
{
    if (!*value)
        snprintf(value, sizeof(text), "%.*s", (int)size, candidate);
}

static void offer(text value, const char *candidate)
{
    if (candidate)
        offer_part(value, candidate, strlen(candidate));
}

/* Offers the word that follows the last `mark` in the command. */
static void offer_after(text value, const char *command, const char *mark)
{
    const char *word = NULL;
    for (const char *at = command; (at = strstr(at, mark));)
        word = at += strlen(mark);
    if (word)
        offer_part(value, word, strcspn(word, " "));
}

static void offer_property(text value, const struct process_facts *facts, const char *name)
{
    JP_AUTO_FREE char *property = facts->property(name);
    offer(value, property);
}

/* container_[e<epoch>_]<cluster>_<application>_<attempt>_<n>, alone or in a path. */
static void offer_yarn_application(text value, const char *container)
{
    const char *at = container ? strstr(container, "container_") : NULL;
    char cluster[21];
    char number[21];
    if (at && !*value &&
        (sscanf(at, "container_e%*[0-9]_%20[0-9]_%20[0-9]", cluster, number) == 2 ||
         sscanf(at, "container_%20[0-9]_%20[0-9]", cluster, number) == 2))
        snprintf(value, sizeof(text), "application_%s_%s", cluster, number);
}

static void offer_own_yarn_application(text value, const struct process_facts *facts,
                                       const char *log_property)
{
    offer_yarn_application(value, facts_variable(facts, "CONTAINER_ID"));
    JP_AUTO_FREE char *log = facts->property(log_property);
    offer_yarn_application(value, log);
}

static void spark_executor(const struct process_facts *facts, struct cluster *out)
{
    out->role = "executor";
    out->asks_spark = true;
    offer_after(out->app_id, facts->command, " --app-id ");
    offer(out->app_id, facts_variable(facts, "SPARK_APPLICATION_ID"));
    offer_after(out->executor, facts->command, " --executor-id ");
    offer(out->executor, facts_variable(facts, "SPARK_EXECUTOR_ID"));
    offer(out->service, "spark");
}

static void spark_driver(const struct process_facts *facts, struct cluster *out)
{
    out->role = "driver";
    out->asks_spark = true;
    offer(out->executor, "driver");
    offer_property(out->service, facts, "spark.app.name");
    offer(out->service, "spark");
}

static void spark_application_master(const struct process_facts *facts, struct cluster *out)
{
    offer_own_yarn_application(out->app_id, facts, "spark.yarn.app.container.log.dir");
    spark_driver(facts, out);
}

static bool is_program(const char *word, size_t size)
{
    static const char *const endings[] = {".jar", ".py", ".R", "-shell", "spark-internal"};
    for (size_t i = 0; i < JP_COUNT(endings); i++) {
        const size_t length = strlen(endings[i]);
        if (size >= length && memcmp(word + size - length, endings[i], length) == 0)
            return !memchr(word, '=', size);
    }
    return false;
}

/* What follows the program is the application's own, and may look like anything. */
static char *submit_options(const char *command)
{
    const char *word = command;
    for (bool is_value = false; *word; word += *word == ' ') {
        const size_t size = strcspn(word, " ");
        if (!is_value && is_program(word, size))
            break;
        is_value = strncmp(word, "--", 2) == 0 && strncmp(word, "--verbose ", size + 1) != 0 &&
                   strncmp(word, "--supervise ", size + 1) != 0 && !memchr(word, '=', size);
        word += size;
    }
    char *options = NULL;
    return asprintf(&options, "%.*s ", (int)(word - command), command) < 0 ? NULL : options;
}

/* From the properties file, whose lines read `key value` or `key=value`. */
static void offer_default_mode(text mode, const struct process_facts *facts, const char *options)
{
    text file = "";
    text folder = "";
    offer_after(file, options, " --properties-file ");
    if (*file)
        offer(folder, *file == '/' ? "/" : ".");
    offer(folder, facts_variable(facts, "SPARK_CONF_DIR"));
    if (!*folder)
        snprintf(folder, sizeof folder, "%s/conf", facts_variable(facts, "SPARK_HOME"));
    JP_AUTO_FREE char *lines = facts->read_file(folder, *file ? file : "spark-defaults.conf");
    text found = "";
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        (void)sscanf(line, " spark.submit.deployMode%*[ \t=:]%15[a-z]", found);
    offer(mode, found);
}

static bool only_submits(const struct process_facts *facts, const char *options)
{
    static const char *const errands[] = {" --kill ", " --status ", " --version ", " --help ",
                                          " --master yarn-cluster "};
    for (size_t i = 0; i < JP_COUNT(errands); i++) {
        if (strstr(options, errands[i]))
            return true;
    }
    text mode = "";
    offer_after(mode, options, " --deploy-mode ");
    offer_after(mode, options, " --deploy-mode=");
    offer_after(mode, options, " spark.submit.deployMode=");
    offer_property(mode, facts, "spark.submit.deployMode");
    offer_default_mode(mode, facts, options);
    return strcmp(mode, "cluster") == 0;
}

/* A YARN container around it is that of a scheduler such as Oozie, not the application's. */
static void spark_submit(const struct process_facts *facts, struct cluster *out)
{
    JP_AUTO_FREE char *options = submit_options(facts->command);
    if (!options || only_submits(facts, options))
        return;
    offer(out->app_id, facts_variable(facts, "SPARK_APPLICATION_ID"));
    offer_after(out->service, options, " --class ");
    spark_driver(facts, out);
}

/* Arguments, as `-D key=value` or `-Dkey=value`, come before the file. */
static void offer_setting(text value, const char *command, const char *config, const char *key)
{
    text mark;
    snprintf(mark, sizeof mark, " -D %s=", key);
    offer_after(value, command, mark);
    snprintf(mark, sizeof mark, " -D%s=", key);
    offer_after(value, command, mark);
    if (!*value && config)
        flink_config_value(config, key, value, sizeof(text));
}

static char *read_flink_config(const struct process_facts *facts)
{
    text folder = "";
    offer_after(folder, facts->command, " --configDir ");
    offer(folder, facts_variable(facts, "FLINK_CONF_DIR"));
    offer(folder, ".");
    char *config = facts->read_file(folder, "flink-conf.yaml");
    if (config && *config)
        return config;
    free(config);
    return facts->read_file(folder, "config.yaml");
}

/* A standalone cluster has no id, but all its processes know where the JobManager listens. */
static void offer_flink_address(text value, const struct process_facts *facts, const char *config)
{
    text address = "";
    text port = "";
    offer_setting(address, facts->command, config, "jobmanager.rpc.address");
    offer_setting(port, facts->command, config, "jobmanager.rpc.port");
    offer(port, "6123");
    const bool is_local = strcmp(address, "localhost") == 0 || strncmp(address, "127.", 4) == 0;
    if (*address && !*value)
        snprintf(value, sizeof(text), "flink-%.200s:%.5s", is_local ? facts->host : address, port);
}

static void flink_process(const struct process_facts *facts, const char *config,
                          struct cluster *out)
{
    const char *command = facts->command;
    if (strstr(command, FLINK "yarn.") == command) {
        offer(out->app_id, facts_variable(facts, "_APP_ID"));
        offer_own_yarn_application(out->app_id, facts, "log.file");
    }
    offer_setting(out->app_id, command, config, "kubernetes.cluster-id");
    offer_setting(out->app_id, command, config, "high-availability.cluster-id");
    offer_flink_address(out->app_id, facts, config);
    offer_setting(out->service, command, config, "kubernetes.cluster-id");
    offer_setting(out->service, command, config, "yarn.application.name");
    offer(out->service, "flink");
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
    offer(out->executor, facts_variable(facts, "_FLINK_CONTAINER_ID"));
    if (!*out->executor)
        snprintf(out->executor, sizeof out->executor, "%s:%d", facts->host, facts->pid);
}

static const struct {
    const char *main_class;
    void (*describe)(const struct process_facts *facts, struct cluster *out);
} launchers[] = {
    {SPARK "executor.CoarseGrainedExecutorBackend", spark_executor},
    {SPARK "executor.YarnCoarseGrainedExecutorBackend", spark_executor},
    {SPARK "scheduler.cluster.k8s.KubernetesExecutorBackend", spark_executor},
    {SPARK "deploy.SparkSubmit", spark_submit},
    {SPARK "deploy.worker.DriverWrapper", spark_driver},
    {SPARK "deploy.yarn.ApplicationMaster", spark_application_master},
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

void cluster_detect(const struct process_facts *facts, struct cluster *out)
{
    *out = (struct cluster){0};
    text main_class = "";
    offer_part(main_class, facts->command, strcspn(facts->command, " "));
    for (size_t i = 0; i < JP_COUNT(launchers); i++) {
        if (strcmp(main_class, launchers[i].main_class) == 0) {
            launchers[i].describe(facts, out);
            return;
        }
    }
    /* Any program with Spark on its class path may make itself a driver. */
    JP_AUTO_FREE char *class_path = facts->property("java.class.path");
    out->asks_spark =
        strstr(main_class, SPARK) != main_class && class_path && strstr(class_path, "spark-core_");
}

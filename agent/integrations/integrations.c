#include "integrations/integrations.h"

#include "jvm/class_names.h"
#include "sampling/lock_waits.h"

/* Spark comes last, because it suspects a driver in any program that has it on the class path. */
static const struct integration *const integrations[] = {
    &flink_integration,
    &spark_task_integration,
    &spark_integration,
    NULL,
};

// clang-format off
static const struct hook_set *const hook_sets[] = {
    &grpc_hooks,
    &hikari_hooks,
    &jdk_server_hooks,
    &jersey_hooks,
    &jetty_hooks,
    &opentelemetry_hooks,
    &resteasy_hooks,
    &servlet_hooks,
    &spark_code_hooks,
    &spark_driver_hooks,
    &spark_python_hooks,
    &spark_task_hooks,
    &spring_functions_hooks,
    &spring_mvc_hooks,
    &tomcat_hooks,
};
// clang-format on

static bool fit_name(const char *name, char fitted[THREAD_NAME_SIZE])
{
    for (const struct integration *const *it = integrations; *it; it++)
        if ((*it)->threads.fit_name && (*it)->threads.fit_name(name, fitted))
            return true;
    return false;
}

static bool label_name(const char *name, struct label_set *labels)
{
    for (const struct integration *const *it = integrations; *it; it++)
        if ((*it)->threads.label_name && (*it)->threads.label_name(name, labels))
            return true;
    return false;
}

static void label_sleeper(const struct sleeper *sleeper, struct label_set *labels)
{
    for (const struct integration *const *it = integrations; *it; it++)
        if ((*it)->threads.label_sleeper)
            (*it)->threads.label_sleeper(sleeper, labels);
}

static bool detect(const struct process_facts *facts, struct cluster *out)
{
    for (const struct integration *const *it = integrations; *it; it++)
        if ((*it)->cluster.detect && (*it)->cluster.detect(facts, out))
            return true;
    return false;
}

static bool detect_late(JNIEnv *jni, struct cluster *out)
{
    for (const struct integration *const *it = integrations; *it; it++)
        if ((*it)->cluster.detect_late && (*it)->cluster.detect_late(jni, out))
            return true;
    return false;
}

static void simplify_class_name(char *name)
{
    for (const struct integration *const *it = integrations; *it; it++)
        if ((*it)->simplify_class_name)
            (*it)->simplify_class_name(name);
}

void integrations_register(void)
{
    static const struct integration all = {
        .threads = {fit_name, label_name, label_sleeper},
        .cluster = {detect, detect_late},
        .simplify_class_name = simplify_class_name,
    };
    thread_labels_init(&all.threads);
    cluster_set_detector(&all.cluster);
    class_names_set_simplifier(all.simplify_class_name);
    lock_waits_exempt("org/eclipse/jetty/util/thread/ReservedThreadExecutor$ReservedThread",
                      "waitForTask");
    for (size_t i = 0; i < JP_COUNT(hook_sets); i++)
        hooks_register(hook_sets[i]);
    calls_set_trace_reader(opentelemetry_current_trace);
}

bool spark_hooks_are_wanted(const struct options *options)
{
    return options->spark;
}

/*
 * What the agent knows of each framework. An integration labels threads, tidies names, says who the
 * process is, or has hooks in the framework's methods. Nothing in the folders below knows of it.
 */
#pragma once

#include "calls/calls.h"
#include "hooks/hooks.h"
#include "jvm/cluster.h"
#include "sampling/thread_labels.h"

/*
 * Any function may be NULL. One that returns a bool tells whether it has dealt with its argument,
 * and the integrations after it in the list are then not asked.
 */
struct integration {
    struct thread_labeler threads;
    struct cluster_detector cluster;
    /* Drops the parts of a generated class's name that differ between processes, in place. */
    void (*simplify_class_name)(char *name);
};

extern const struct integration flink_integration;
extern const struct integration spark_integration;
extern const struct integration spark_task_integration;

extern const struct hook_set grpc_hooks;
extern const struct hook_set hikari_hooks;
extern const struct hook_set jdk_server_hooks;
extern const struct hook_set jersey_hooks;
extern const struct hook_set jetty_hooks;
extern const struct hook_set opentelemetry_hooks;
extern const struct hook_set resteasy_hooks;
extern const struct hook_set servlet_hooks;
extern const struct hook_set spark_code_hooks;
extern const struct hook_set spark_driver_hooks;
extern const struct hook_set spark_python_hooks;
extern const struct hook_set spark_task_hooks;
extern const struct hook_set spring_functions_hooks;
extern const struct hook_set spring_mvc_hooks;
extern const struct hook_set tomcat_hooks;

/* For calls_set_trace_reader(). Gives none unless OpenTelemetry's Java agent is there. */
struct trace_id opentelemetry_current_trace(JNIEnv *jni);

/*
 * `listener` runs when a SparkContext stops. It should end the window, whose records
 * would otherwise bear the id of the next application in this JVM.
 */
void spark_on_context_stop(void (*listener)(void));
/* Tells that listener. */
void spark_context_stops(void);

/* The `is_wanted` of the hook sets that need only the option `spark`. */
bool spark_hooks_are_wanted(const struct options *options);

/* Hooks all into the folders below. Call once, before identity_init() and the profilers' load().
 */
void integrations_register(void);

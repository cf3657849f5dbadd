/* A process's place in a Spark or Flink cluster, as a function of what it was started with. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Longer values are cut. An empty one is unknown. */
#define CLUSTER_TEXT_SIZE 256

struct process_facts {
    const char *command; /* The main class and its arguments, joined by spaces. */
    char *const *environment;
    const char *host;
    int pid;
    /* Each returns text for the caller to free, or NULL. */
    char *(*property)(const char *name);
    char *(*read_file)(const char *folder, const char *name);
};

struct cluster {
    const char *role; /* NULL if it has none. */
    char app_id[CLUSTER_TEXT_SIZE];
    char executor[CLUSTER_TEXT_SIZE];
    char service[CLUSTER_TEXT_SIZE];
    bool asks_spark; /* Spark may start in this JVM, and will then know more. */
};

struct container {
    char pod[CLUSTER_TEXT_SIZE];
    char id[CLUSTER_TEXT_SIZE];
};

void cluster_detect(const struct process_facts *facts, struct cluster *out);
void container_detect(const struct process_facts *facts, struct container *out);

/* An environment variable's value; "" if it is not set. */
const char *facts_variable(const struct process_facts *facts, const char *name);

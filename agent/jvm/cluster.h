/* A process's place in a cluster and its container, as a function of what it was started with. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stddef.h>

/* Longer values are cut. An empty one is unknown. */
#define CLUSTER_TEXT_SIZE 256
typedef char cluster_text[CLUSTER_TEXT_SIZE];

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
    cluster_text app_id;
    cluster_text executor;
    cluster_text service;
    cluster_text pod;
    cluster_text container_id;
    bool is_pending; /* A framework may start in this JVM, and will then know more. */
};

/* What the integrations know of clusters. */
struct cluster_detector {
    /* Fills in what it can. True if the main class is one of its framework's. */
    bool (*detect)(const struct process_facts *facts, struct cluster *out);
    /*
     * On the window thread, at least once a second, so it must be cheap where there is no
     * framework. True once it has read the running application. Until then it sets
     * `out->is_pending`, which starts as that of detect(), if a framework has appeared since.
     */
    bool (*detect_late)(JNIEnv *jni, struct cluster *out);
};

void cluster_set_detector(const struct cluster_detector *detector);

void cluster_detect(const struct process_facts *facts, struct cluster *out);
bool cluster_detect_late(JNIEnv *jni, bool is_pending, struct cluster *out);

/* The rest is for detectors. */

/* An environment variable's value; "" if it is not set. */
const char *facts_variable(const struct process_facts *facts, const char *name);
bool facts_main_class_is(const struct process_facts *facts, const char *name);

/* The first source that knows a value wins, so these leave a value that is set alone. */
void cluster_offer(cluster_text value, const char *candidate);
/* Offers the word that follows the last `mark` in the command. */
void cluster_offer_after(cluster_text value, const char *command, const char *mark);
/* Offers the id of the YARN application, from the environment or the path in a system property. */
void cluster_offer_yarn_application(cluster_text value, const struct process_facts *facts,
                                    const char *log_property);

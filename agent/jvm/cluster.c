#include "jvm/cluster.h"

#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

#define ID_DIGITS 64

static const struct cluster_detector *detector;

const char *facts_variable(const struct process_facts *facts, const char *name)
{
    const size_t size = strlen(name);
    for (char *const *entry = facts->environment; entry && *entry; entry++) {
        if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=')
            return *entry + size + 1;
    }
    return "";
}

bool facts_main_class_is(const struct process_facts *facts, const char *name)
{
    const size_t size = strcspn(facts->command, " ");
    return size == strlen(name) && memcmp(facts->command, name, size) == 0;
}

static void offer_part(cluster_text value, const char *candidate, size_t size)
{
    if (!*value)
        snprintf(value, CLUSTER_TEXT_SIZE, "%.*s", (int)size, candidate);
}

void cluster_offer(cluster_text value, const char *candidate)
{
    if (candidate)
        offer_part(value, candidate, strlen(candidate));
}

void cluster_offer_after(cluster_text value, const char *command, const char *mark)
{
    const char *word = NULL;
    for (const char *at = command; (at = strstr(at, mark));)
        word = at += strlen(mark);
    if (word)
        offer_part(value, word, strcspn(word, " "));
}

/* container_[e<epoch>_]<cluster>_<application>_<attempt>_<n>, alone or in a path. */
static void offer_yarn_application(cluster_text value, const char *container)
{
    const char *at = container ? strstr(container, "container_") : NULL;
    char cluster[21];
    char number[21];
    if (at && !*value &&
        (sscanf(at, "container_e%*[0-9]_%20[0-9]_%20[0-9]", cluster, number) == 2 ||
         sscanf(at, "container_%20[0-9]_%20[0-9]", cluster, number) == 2))
        snprintf(value, CLUSTER_TEXT_SIZE, "application_%s_%s", cluster, number);
}

void cluster_offer_yarn_application(cluster_text value, const struct process_facts *facts,
                                    const char *log_property)
{
    offer_yarn_application(value, facts_variable(facts, "CONTAINER_ID"));
    JP_AUTO_FREE char *log = facts->property(log_property);
    offer_yarn_application(value, log);
}

/* Every runtime puts the id in its paths. Where containers nest, the last is the innermost. */
static void take_last_id(const char *text, cluster_text id)
{
    while (*text) {
        const size_t digits = strspn(text, "0123456789abcdef");
        if (digits == ID_DIGITS)
            snprintf(id, CLUSTER_TEXT_SIZE, "%.*s", ID_DIGITS, text);
        text += digits ? digits : 1;
    }
}

/* A cgroup namespace hides the path, but Docker and Podman mount a file of the container's own. */
static void take_id_from_mounts(const struct process_facts *facts, cluster_text id)
{
    JP_AUTO_FREE char *mounts = facts->read_file("/proc/self", "mountinfo");
    for (char *rest = mounts, *line; (line = strsep(&rest, "\n"));) {
        char *mount_point = strstr(line, " /etc/hostname ");
        if (mount_point) {
            *mount_point = '\0';
            take_last_id(line, id);
        }
    }
}

static const char *pod_name(const struct process_facts *facts, const char *cgroups)
{
    if (!*facts_variable(facts, "KUBERNETES_SERVICE_HOST") && !strstr(cgroups, "kubepods"))
        return "";
    return *facts_variable(facts, "POD_NAME") ? facts_variable(facts, "POD_NAME") : facts->host;
}

static void detect_container(const struct process_facts *facts, struct cluster *out)
{
    JP_AUTO_FREE char *cgroups = facts->read_file("/proc/self", "cgroup");
    cluster_offer(out->pod, pod_name(facts, cgroups ? cgroups : ""));

    const char *on_yarn = facts_variable(facts, "CONTAINER_ID");
    if (strstr(on_yarn, "container_") == on_yarn)
        cluster_offer(out->container_id, on_yarn);
    else if (cgroups)
        take_last_id(cgroups, out->container_id);
    /* In a pod that file belongs to the sandbox, which is another container. */
    if (!*out->container_id && !*out->pod)
        take_id_from_mounts(facts, out->container_id);
}

void cluster_set_detector(const struct cluster_detector *new_detector)
{
    detector = new_detector;
}

void cluster_detect(const struct process_facts *facts, struct cluster *out)
{
    *out = (struct cluster){0};
    detector->detect(facts, out);
    detect_container(facts, out);
}

bool cluster_detect_late(JNIEnv *jni, bool is_pending, struct cluster *out)
{
    *out = (struct cluster){.is_pending = is_pending};
    return detector->detect_late(jni, out);
}

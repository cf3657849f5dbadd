/* The pod and container that a process runs in. */
#include "jvm/cluster.h"
#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

#define ID_DIGITS 64

const char *facts_variable(const struct process_facts *facts, const char *name)
{
    const size_t size = strlen(name);
    for (char *const *entry = facts->environment; entry && *entry; entry++) {
        if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=')
            return *entry + size + 1;
    }
    return "";
}

/* Every runtime puts the id in its paths. Where containers nest, the last is the innermost. */
static void take_last_id(const char *text, char id[CLUSTER_TEXT_SIZE])
{
    while (*text) {
        const size_t digits = strspn(text, "0123456789abcdef");
        if (digits == ID_DIGITS)
            snprintf(id, CLUSTER_TEXT_SIZE, "%.*s", ID_DIGITS, text);
        text += digits ? digits : 1;
    }
}

/* A cgroup namespace hides the path, but Docker and Podman mount a file of the container's own. */
static void take_id_from_mounts(const struct process_facts *facts, char id[CLUSTER_TEXT_SIZE])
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
    if (*facts_variable(facts, "SPARK_EXECUTOR_POD_NAME"))
        return facts_variable(facts, "SPARK_EXECUTOR_POD_NAME");
    if (!*facts_variable(facts, "KUBERNETES_SERVICE_HOST") && !strstr(cgroups, "kubepods"))
        return "";
    return *facts_variable(facts, "POD_NAME") ? facts_variable(facts, "POD_NAME") : facts->host;
}

void container_detect(const struct process_facts *facts, struct container *out)
{
    *out = (struct container){0};
    JP_AUTO_FREE char *cgroups = facts->read_file("/proc/self", "cgroup");
    snprintf(out->pod, sizeof out->pod, "%s", pod_name(facts, cgroups ? cgroups : ""));

    const char *on_yarn = facts_variable(facts, "CONTAINER_ID");
    if (strstr(on_yarn, "container_") == on_yarn)
        snprintf(out->id, sizeof out->id, "%s", on_yarn);
    else if (cgroups)
        take_last_id(cgroups, out->id);
    /* In a pod that file belongs to the sandbox, which is another container. */
    if (!*out->id && !*out->pod)
        take_id_from_mounts(facts, out->id);
}

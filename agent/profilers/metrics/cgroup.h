/* The limits and usage of the control group, version 1 or 2, that the process runs in. */
#pragma once

#include <jansson.h>
#include <stdint.h>

enum cgroup_controller {
    CGROUP_CPU,
    CGROUP_CPUACCT,
    CGROUP_MEMORY,
    CGROUP_CONTROLLER_COUNT
};

struct cgroup_folder {
    int version;       /* 0 if the controller is not mounted. */
    char *path;        /* The process's own group. */
    size_t mount_size; /* How much of `path` is the mount point. */
};

/* Starts as {.root = ""}. Tests name a folder that stands for "/". */
struct cgroup {
    const char *root;
    char *membership; /* The /proc/self/cgroup that `folders` were found for. */
    struct cgroup_folder folders[CGROUP_CONTROLLER_COUNT];
    char *usage_path; /* Where `usage_ns` was read, at `usage_read_ns`. */
    int64_t usage_ns;
    int64_t usage_read_ns;
};

/*
 * The `container` object, or NULL if nothing is known. Rates cover the time since the last call;
 * `now_ns` is monotonic.
 */
json_t *cgroup_sample(struct cgroup *cgroup, int64_t now_ns);

/* The group whose memory limit is the tightest. Starts as zeros. */
struct cgroup_memory {
    int version;
    char *path;
    int64_t limit; /* 0 if there is none. */
    int64_t swapped;
    int64_t swap_room; /* How much more of its memory the kernel could swap out. */
};

/* Frees the path that `out` had. */
void cgroup_find_memory(struct cgroup *cgroup, struct cgroup_memory *out);

/* What counts against the limit, less what the kernel can drop to make room; negative if unknown.
 */
int64_t cgroup_unreclaimable(const struct cgroup_memory *group);

void cgroup_free(struct cgroup *cgroup);

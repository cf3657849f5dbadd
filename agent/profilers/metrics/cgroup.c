#include "profilers/metrics/cgroup.h"

#include "jvmpulse/util.h"
#include "profilers/metrics/procfs.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Version 1 writes "no limit" as the largest multiple of the page size. */
#define NO_MEMORY_LIMIT (INT64_C(1) << 62)

#define STAT_ATTEMPTS 3

static const char *const CONTROLLER_NAMES[] = {"cpu", "cpuacct", "memory"};

/* Reads one group's limit; 0 if it has none. */
typedef double limit_reader(const char *path, int version);

static bool list_has(const char *list, const char *name)
{
    const size_t size = strlen(name);
    for (const char *item = list; item; item = strchr(item, ',')) {
        item += *item == ',';
        if (strncmp(item, name, size) == 0 && (item[size] == ',' || item[size] == '\0'))
            return true;
    }
    return false;
}

/* The process's group. Where both versions are mounted, version 1 owns the controllers it lists. */
static char *find_group(const char *membership, const char *controller, int *version)
{
    JP_AUTO_FREE char *text = strdup(membership);
    const char *unified = NULL;
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        if (list_has(controllers, controller)) {
            *version = 1;
            return strdup(line);
        }
        if (!*controllers)
            unified = line;
    }
    *version = 2;
    return unified ? strdup(unified) : NULL;
}

/* mountinfo writes spaces and backslashes as three octal digits. */
static char *unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in; out++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 4;
        } else {
            *out = *in++;
        }
    }
    *out = '\0';
    return path;
}

struct mount {
    const char *group; /* The group that the mount point shows. */
    const char *point;
    const char *type;
    const char *options;
};

static bool parse_mount(char *line, struct mount *mount)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += 3;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    char *group = strsep(&line, " ");
    char *point = strsep(&line, " ");
    mount->type = strsep(&tail, " ");
    strsep(&tail, " ");
    mount->options = tail;
    if (!point || !tail)
        return false;
    mount->group = unescape(group);
    mount->point = unescape(point);
    return true;
}

/* The part of `group` below `top`: "" or "/a/b". NULL if it lies elsewhere. */
static const char *path_below(const char *top, const char *group)
{
    const size_t size = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group, top, size) != 0 || strstr(group + size, "/.."))
        return NULL;
    const char *below = group + size;
    if (strcmp(below, "/") == 0)
        return "";
    return *below == '/' || *below == '\0' ? below : NULL;
}

static struct cgroup_folder find_folder(const struct cgroup *cgroup, const char *mounts,
                                        const char *controller)
{
    int version = 0;
    JP_AUTO_FREE char *group = find_group(cgroup->membership, controller, &version);
    JP_AUTO_FREE char *text = group ? strdup(mounts) : NULL;
    for (char *rest = text; rest;) {
        struct mount mount;
        if (!parse_mount(strsep(&rest, "\n"), &mount) ||
            strcmp(mount.type, version == 1 ? "cgroup" : "cgroup2") != 0 ||
            (version == 1 && !list_has(mount.options, controller)))
            continue;
        const char *below = path_below(mount.group, group);
        char *path = NULL;
        if (below && asprintf(&path, "%s%s%s", cgroup->root, mount.point, below) >= 0)
            return (struct cgroup_folder){version, path, strlen(path) - strlen(below)};
    }
    return (struct cgroup_folder){0};
}

/* A process can be moved to another group. Only then are the mounts, which may be many, read. */
static void follow_membership(struct cgroup *cgroup)
{
    char *membership = procfs_read(cgroup->root, "proc/self/cgroup", NULL);
    if (!membership || (cgroup->membership && strcmp(membership, cgroup->membership) == 0)) {
        free(membership);
        return;
    }
    JP_AUTO_FREE char *mounts = procfs_read(cgroup->root, "proc/self/mountinfo", NULL);
    if (!mounts) {
        free(membership);
        return;
    }
    cgroup_free(cgroup);
    cgroup->membership = membership;
    for (int i = 0; i < CGROUP_CONTROLLER_COUNT; i++)
        cgroup->folders[i] = find_folder(cgroup, mounts, CONTROLLER_NAMES[i]);
}

static int64_t read_number(const char *path, const char *file, const char *key)
{
    JP_AUTO_FREE char *text = procfs_read(path, file, NULL);
    return procfs_number(text, key);
}

static double read_cpu_limit(const char *path, int version)
{
    JP_AUTO_FREE char *text =
        procfs_read(path, version == 1 ? "cpu.cfs_quota_us" : "cpu.max", NULL);
    const int64_t quota = procfs_number(text, "");
    if (quota <= 0)
        return 0;
    const int64_t period = version == 1 ? read_number(path, "cpu.cfs_period_us", "")
                                        : procfs_number(strchr(text, ' '), "");
    return period > 0 ? (double)quota / (double)period : 0;
}

static double read_memory_limit(const char *path, int version)
{
    const int64_t bytes =
        read_number(path, version == 1 ? "memory.limit_in_bytes" : "memory.max", "");
    return bytes > 0 && bytes < NO_MEMORY_LIMIT ? (double)bytes : 0;
}

/*
 * The group with the tightest limit among the process's own and those above it; its own if there is
 * no limit. Usage is read there too, so that it compares with the limit.
 */
static char *find_limiting_group(const struct cgroup_folder *folder, limit_reader *read_limit,
                                 double *tightest)
{
    *tightest = 0;
    JP_AUTO_FREE char *path = folder->path ? strdup(folder->path) : NULL;
    if (!path)
        return NULL;
    size_t limiting_size = strlen(path);
    for (char *end = path + limiting_size; end; end = strrchr(path + folder->mount_size, '/')) {
        *end = '\0';
        const double limit = read_limit(path, folder->version);
        if (limit > 0 && (*tightest == 0 || limit < *tightest)) {
            *tightest = limit;
            limiting_size = (size_t)(end - path);
        }
    }
    return strndup(folder->path, limiting_size);
}

static int64_t read_cpu_usage(const struct cgroup *cgroup, const char *path)
{
    const struct cgroup_folder *cpu = &cgroup->folders[CGROUP_CPU];
    const struct cgroup_folder *account = &cgroup->folders[CGROUP_CPUACCT];
    if (cpu->version == 2)
        return read_number(path, "cpu.stat", "usage_usec") * 1000;
    /* Version 1 counts in a second tree, whose group may hold other processes than the quota's. */
    if (account->version != 1 ||
        strcmp(cpu->path + cpu->mount_size, account->path + account->mount_size) != 0)
        return PROCFS_UNKNOWN;
    JP_AUTO_FREE char *twin =
        strndup(account->path, account->mount_size + strlen(path) - cpu->mount_size);
    return twin ? read_number(twin, "cpuacct.usage", "") : PROCFS_UNKNOWN;
}

static void describe_throttling(const char *path, int version, json_t *container)
{
    JP_AUTO_FREE char *stat = procfs_read(path, "cpu.stat", NULL);
    procfs_set_known(container, "cpuPeriods", procfs_number(stat, "nr_periods"));
    procfs_set_known(container, "cpuThrottledPeriods", procfs_number(stat, "nr_throttled"));
    procfs_set_known(container, "cpuThrottledNanos",
                     version == 1 ? procfs_number(stat, "throttled_time")
                                  : procfs_number(stat, "throttled_usec") * 1000);
}

static void describe_cpu(struct cgroup *cgroup, int64_t now_ns, json_t *container)
{
    const struct cgroup_folder *folder = &cgroup->folders[CGROUP_CPU];
    double limit = 0;
    char *path = find_limiting_group(folder, read_cpu_limit, &limit);
    if (!path)
        return;
    if (limit > 0) {
        json_object_set_new(container, "cpuLimitCores", json_real(limit));
        describe_throttling(path, folder->version, container);
    }
    const int64_t usage_ns = read_cpu_usage(cgroup, path);
    if (cgroup->usage_path && strcmp(path, cgroup->usage_path) == 0 && cgroup->usage_ns >= 0 &&
        usage_ns >= cgroup->usage_ns && now_ns > cgroup->usage_read_ns) {
        const double cores =
            (double)(usage_ns - cgroup->usage_ns) / (double)(now_ns - cgroup->usage_read_ns);
        json_object_set_new(container, "cpuUsedCores", json_real(cores));
        if (limit > 0)
            json_object_set_new(container, "cpuQuotaShare", json_real(cores / limit));
    }
    free(cgroup->usage_path);
    cgroup->usage_path = path;
    cgroup->usage_ns = usage_ns;
    cgroup->usage_read_ns = now_ns;
}

static int64_t read_memory_usage(const struct cgroup_memory *group)
{
    return read_number(group->path,
                       group->version == 1 ? "memory.usage_in_bytes" : "memory.current", "");
}

static int64_t read_swap_allowance(const struct cgroup_memory *group)
{
    const char *path = group->path;
    if (group->version == 2) {
        const int64_t most = read_number(path, "memory.swap.max", "");
        return most < 0 ? INT64_MAX : most - group->swapped;
    }
    if (read_number(path, "memory.swappiness", "") == 0)
        return 0;
    const int64_t both = read_number(path, "memory.memsw.limit_in_bytes", "");
    return both < 0 ? INT64_MAX : both - group->limit - group->swapped;
}

static struct cgroup_memory find_memory_group(const struct cgroup *cgroup)
{
    const struct cgroup_folder *folder = &cgroup->folders[CGROUP_MEMORY];
    double limit = 0;
    char *path = find_limiting_group(folder, read_memory_limit, &limit);
    return (struct cgroup_memory){folder->version, path, .limit = (int64_t)limit};
}

void cgroup_find_memory(struct cgroup *cgroup, struct cgroup_memory *out)
{
    follow_membership(cgroup);
    free(out->path);
    *out = find_memory_group(cgroup);
    if (!out->limit)
        return;
    const int64_t swapped = out->version == 1 ? read_number(out->path, "memory.stat", "total_swap ")
                                              : read_number(out->path, "memory.swap.current", "");
    out->swapped = JP_MAX(swapped, 0);
    const int64_t free_kib = read_number(cgroup->root, "proc/meminfo", "SwapFree");
    const int64_t allowance = free_kib > 0 ? read_swap_allowance(out) : 0;
    out->swap_room = JP_MAX(JP_MIN(free_kib * 1024, allowance), 0);
}

/*
 * Version 1 does not say how much of the kernel's own memory is cache, which can be most of the
 * limit. So only as much of it counts as page tables and stacks are likely to take.
 */
static int64_t read_kernel_cache(const struct cgroup_memory *group, const char *stat)
{
    if (group->version == 2)
        return procfs_number(stat, "slab_reclaimable ");
    return read_number(group->path, "memory.kmem.usage_in_bytes", "") - group->limit / 50;
}

/* The two files disagree by whatever cache came or went between them, so then it reads again. */
static char *read_stat_with_usage(const struct cgroup_memory *group, int64_t *usage)
{
    char *stat = NULL;
    *usage = read_memory_usage(group);
    for (int attempt = 0; attempt < STAT_ATTEMPTS; attempt++) {
        const int64_t before = *usage;
        free(stat);
        stat = procfs_read(group->path, "memory.stat", NULL);
        *usage = read_memory_usage(group);
        if (llabs(*usage - before) <= group->limit / 200)
            break;
    }
    return stat;
}

int64_t cgroup_unreclaimable(const struct cgroup_memory *group)
{
    int64_t usage = 0;
    JP_AUTO_FREE char *stat = read_stat_with_usage(group, &usage);
    const bool is_first = group->version == 1;
    const int64_t active = procfs_number(stat, is_first ? "total_active_file " : "active_file ");
    const int64_t inactive =
        procfs_number(stat, is_first ? "total_inactive_file " : "inactive_file ");
    if (usage < 0 || active < 0 || inactive < 0)
        return PROCFS_UNKNOWN;
    const int64_t kernel = read_kernel_cache(group, stat);
    return JP_MAX(usage - active - inactive - JP_MAX(kernel, 0), 0);
}

static void describe_memory_limit(const struct cgroup_memory *group, json_t *container)
{
    const bool is_first = group->version == 1;
    JP_AUTO_FREE char *events =
        procfs_read(group->path, is_first ? "memory.oom_control" : "memory.events", NULL);
    procfs_set_known(container, "memoryLimitBytes", group->limit);
    procfs_set_known(container, "memoryUnreclaimableBytes", cgroup_unreclaimable(group));
    procfs_set_known(container, "memoryLimitHits",
                     is_first ? read_number(group->path, "memory.failcnt", "")
                              : procfs_number(events, "max "));
    procfs_set_known(container, "oomKills", procfs_number(events, "oom_kill "));
}

static void describe_memory(const struct cgroup *cgroup, json_t *container)
{
    const struct cgroup_memory group = find_memory_group(cgroup);
    if (!group.path)
        return;
    if (group.limit > 0)
        describe_memory_limit(&group, container);
    procfs_set_known(container, "memoryUsedBytes", read_memory_usage(&group));
    free(group.path);
}

json_t *cgroup_sample(struct cgroup *cgroup, int64_t now_ns)
{
    follow_membership(cgroup);
    json_auto_t *container = json_object();
    describe_cpu(cgroup, now_ns, container);
    describe_memory(cgroup, container);
    if (json_object_size(container) == 0)
        return NULL;
    const int cpu_version = cgroup->folders[CGROUP_CPU].version;
    procfs_set_known(container, "cgroupVersion",
                     cpu_version ? cpu_version : cgroup->folders[CGROUP_MEMORY].version);
    return json_incref(container);
}

void cgroup_free(struct cgroup *cgroup)
{
    free(cgroup->membership);
    free(cgroup->usage_path);
    for (int i = 0; i < CGROUP_CONTROLLER_COUNT; i++)
        free(cgroup->folders[i].path);
    *cgroup = (struct cgroup){.root = cgroup->root};
}

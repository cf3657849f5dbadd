/*
 * Not every kernel lists a thread's children, and a JVM has many threads. So this goes through
 * /proc, but only while there is a child, and it reads a stranger's parent only once.
 */
#include "profilers/metrics/children.h"

#include "jvmpulse/buffer.h"
#include "jvmpulse/text.h"
#include "profilers/metrics/procfs.h"
#include "support/status.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define OTHER_NAMES "[other]"

enum {
    PROCESSES_MAX = 65536,
    GENERATIONS_MAX = 64,
    NAMES_MAX = 8,
    NAME_SIZE = 16,
    FLAG_FORKED_WITHOUT_EXEC = 0x40
};

/* The fields of a `stat` file, counted from the one after the name. */
enum {
    STAT_PARENT = 1,
    STAT_FLAGS = 6,
    STAT_START_TICKS = 19,
    STAT_RSS_PAGES = 21,
    STAT_FIELDS
};

struct process {
    pid_t pid;
    pid_t parent; /* 0 for a stranger that was not read again. */
    ino_t inode;  /* Of its folder. It differs for the next process with that id. */
    bool is_descendant;
    int64_t rss;         /* 0 if it does not count. */
    int64_t shared;      /* What its RSS had above its PSS, */
    int64_t shared_read; /* at this monotonic time; 0 if never. */
    char name[NAME_SIZE];
};

struct group {
    const char *name;
    int64_t count;
    int64_t bytes;
};

static struct allowance for_listing = {.share = 0.0001, .most_ns = 200 * JP_NANOS_PER_MILLI};
static struct allowance for_sharing = {.share = 0.00005, .most_ns = 200 * JP_NANOS_PER_MILLI};
static struct jp_buffer known; /* Of struct process, by id. */

/* It reaps nothing. */
static bool has_child(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 || errno != ECHILD;
}

static int compare_ids(const void *a, const void *b)
{
    return JP_COMPARE(((const struct process *)a)->pid, ((const struct process *)b)->pid);
}

static const struct process *find(const struct jp_buffer *list, pid_t pid)
{
    return list->size == 0
               ? NULL
               : bsearch(&(struct process){.pid = pid}, list->data,
                         JP_LENGTH(*list, struct process), sizeof(struct process), compare_ids);
}

static char *read_file(pid_t pid, const char *name)
{
    char folder[32];
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    return procfs_read(folder, name, NULL);
}

/* Between vfork() and exec(), a child shows the whole of the JVM's memory as its own. */
static bool is_being_launched(const int64_t *fields)
{
    const int64_t ticks = sysconf(_SC_CLK_TCK);
    const int64_t now = jp_clock_nanos(CLOCK_BOOTTIME) / (JP_NANOS_PER_SECOND / ticks);
    return fields[STAT_PARENT] == getpid() && fields[STAT_FLAGS] & FLAG_FORKED_WITHOUT_EXEC &&
           now - fields[STAT_START_TICKS] < 5 * ticks;
}

static bool read_stat(struct process *process)
{
    JP_AUTO_FREE char *text = read_file(process->pid, "stat");
    const char *name = text ? strchr(text, '(') : NULL;
    char *at = name ? strrchr(name, ')') : NULL;
    if (!at || strlen(at) < strlen(") S"))
        return false;
    snprintf(process->name, sizeof process->name, "%.*s", (int)(at - name - 1), name + 1);
    at += strlen(") S");
    int64_t fields[STAT_FIELDS];
    for (int i = STAT_PARENT; i < STAT_FIELDS; i++)
        fields[i] = strtoll(at, &at, 10);
    process->parent = (pid_t)fields[STAT_PARENT];
    process->rss = is_being_launched(fields) ? 0 : fields[STAT_RSS_PAGES] * sysconf(_SC_PAGESIZE);
    return true;
}

static void add_process(void *context, pid_t pid, ino_t inode)
{
    struct jp_buffer *list = context;
    const struct process *before = find(&known, pid);
    struct process process = {.pid = pid, .inode = inode};
    const bool is_same = before && before->inode == inode;
    if (is_same && before->is_descendant)
        process = *before;
    if (JP_LENGTH(*list, struct process) == PROCESSES_MAX)
        status_dropped("processesListed", 1);
    else if (pid != getpid() && ((is_same && !before->is_descendant) || read_stat(&process)))
        jp_buffer_append(list, &process, sizeof process);
}

static bool descends(const struct jp_buffer *list, const struct process *process, pid_t self)
{
    for (int i = 0; process && i < GENERATIONS_MAX; i++, process = find(list, process->parent))
        if (process->parent == self)
            return true;
    return false;
}

static void list_processes(void)
{
    struct jp_buffer list = {0};
    procfs_list_ids("/proc", add_process, &list);
    JP_SORT(list, struct process, compare_ids);
    const pid_t self = getpid();
    for (size_t i = 0; i < JP_LENGTH(list, struct process); i++) {
        struct process *process = &JP_ITEMS(list, struct process)[i];
        process->is_descendant = descends(&list, process, self);
    }
    jp_buffer_free(&known);
    known = list;
}

static bool counts(const struct process *process)
{
    return process->is_descendant && process->rss > 0;
}

static struct process *longest_unread(void)
{
    struct process *found = NULL;
    for (size_t i = 0; i < JP_LENGTH(known, struct process); i++) {
        struct process *process = &JP_ITEMS(known, struct process)[i];
        if (counts(process) && (!found || process->shared_read < found->shared_read))
            found = process;
    }
    return found;
}

/* For a PSS the kernel walks all of a process's pages, so the descendants take turns. */
static void renew_sharing(enum urgency urgency)
{
    const int64_t now_ns = jp_monotonic_nanos();
    const int64_t began = allowance_clock();
    for (struct process *process; (process = longest_unread()) && process->shared_read < now_ns;) {
        const int64_t before = allowance_clock();
        if (urgency != ROUTINE && (process->shared_read || before - began > SLOW_READING_NS))
            break;
        if (!allowance_permits(&for_sharing, urgency, now_ns))
            break;
        JP_AUTO_FREE char *text = read_file(process->pid, "smaps_rollup");
        const int64_t pss = procfs_number(text, "Pss:");
        if (pss >= 0)
            process->rss = procfs_number(text, "Rss:") * 1024;
        process->shared = pss < 0 ? 0 : process->rss - pss * 1024;
        process->shared_read = now_ns;
        allowance_pay(&for_sharing, allowance_clock() - before);
    }
}

static void add_to_group(struct jp_buffer *groups, const struct process *process)
{
    const int64_t bytes = JP_MAX(process->rss - process->shared, 0);
    for (size_t i = 0; i < JP_LENGTH(*groups, struct group); i++) {
        struct group *group = &JP_ITEMS(*groups, struct group)[i];
        if (strcmp(group->name, process->name) == 0) {
            group->count++;
            group->bytes += bytes;
            return;
        }
    }
    jp_buffer_append(groups, &(struct group){process->name, 1, bytes}, sizeof(struct group));
}

static int compare_groups(const void *a, const void *b)
{
    return JP_COMPARE(((const struct group *)b)->bytes, ((const struct group *)a)->bytes);
}

static struct group sum_groups(const struct jp_buffer *groups, size_t first)
{
    struct group sum = {.name = OTHER_NAMES};
    for (size_t i = first; i < JP_LENGTH(*groups, struct group); i++) {
        sum.count += JP_ITEMS(*groups, struct group)[i].count;
        sum.bytes += JP_ITEMS(*groups, struct group)[i].bytes;
    }
    return sum;
}

static json_t *describe_group(struct group group)
{
    return json_pack("{so sI sI}", "name", jp_json_cstring(group.name), "count",
                     (json_int_t)group.count, "rssBytes", (json_int_t)group.bytes);
}

static void set_children(json_t *record)
{
    JP_AUTO_BUFFER struct jp_buffer groups = {0};
    for (size_t i = 0; i < JP_LENGTH(known, struct process); i++)
        if (counts(&JP_ITEMS(known, struct process)[i]))
            add_to_group(&groups, &JP_ITEMS(known, struct process)[i]);
    const size_t count = JP_LENGTH(groups, struct group);
    if (count == 0 || groups.failed || known.failed)
        return;
    JP_SORT(groups, struct group, compare_groups);
    json_t *list = json_array();
    for (size_t i = 0; i < JP_MIN(count, NAMES_MAX); i++)
        json_array_append_new(list, describe_group(JP_ITEMS(groups, struct group)[i]));
    if (count > NAMES_MAX)
        json_array_append_new(list, describe_group(sum_groups(&groups, NAMES_MAX)));
    const struct group all = sum_groups(&groups, 0);
    json_object_set_new(record, "children",
                        json_pack("{sI sI so}", "count", (json_int_t)all.count, "rssBytes",
                                  (json_int_t)all.bytes, "processes", list));
}

void children_describe(json_t *record, enum urgency urgency)
{
    static int64_t listed_ns;
    const int64_t now_ns = jp_monotonic_nanos();
    if (!has_child()) {
        jp_buffer_free(&known);
        return;
    }
    /* The process's own memory does not show whether theirs is about to fill the container. */
    urgency = urgency == HURRIED ? URGENT : urgency;
    if (allowance_permits(&for_listing, urgency, now_ns)) {
        const int64_t began = allowance_clock();
        list_processes();
        allowance_pay(&for_listing, allowance_clock() - began);
        renew_sharing(urgency);
        listed_ns = now_ns;
    }
    set_children(record);
    if (listed_ns != now_ns)
        procfs_set_known(json_object_get(record, "children"), "ageMillis",
                         (now_ns - listed_ns) / JP_NANOS_PER_MILLI);
}

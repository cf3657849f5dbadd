#include "profilers/wall_orphans.h"

#include "jvm/task_names.h"
#include "jvm/thread_labels.h"
#include "jvmpulse/clock.h"
#include "profilers/sampler.h"

#include <stdio.h>

#define EXPIRY_NS (60 * JP_NANOS_PER_SECOND)

static struct {
    char name[THREAD_NAME_SIZE];
    int64_t waits_since;
} origins[ORPHAN_GROUPS];

void wall_record_unsampled(const char *thread_name, int64_t nanos)
{
    const struct sample sample = {
        .thread = thread_name, .state = "RUNNABLE", .weight = nanos, .count = 1};
    if (nanos > 0)
        recorder_add_marker(&sampler.wall, "[unsampled]", sample);
}

/* The digits of a Spark task or a Flink subtask are labels, and its time must stay with them. */
static bool digits_matter(const char *thread_name)
{
    char name[THREAD_NAME_SIZE];
    struct jp_label labels[THREAD_LABELS_MAX];
    struct spark_task task;
    (void)snprintf(name, sizeof(name), "%s", thread_name);
    return spark_task_parse(name, &task) || thread_labels(name, labels) > 1;
}

/* The group with this key, or else an empty one, or else -1. */
static int find_group(uint64_t key)
{
    int empty = -1;
    for (int i = 0; i < ORPHAN_GROUPS; i++) {
        if (orphan_groups[i].key == key)
            return i;
        if (empty < 0 && orphan_groups[i].nanos == 0)
            empty = i;
    }
    return empty;
}

void wall_orphans_leave(const char *thread_name, int64_t nanos)
{
    if (nanos == 0)
        return;
    const uint64_t key = wall_orphans_key(thread_name);
    const int group = digits_matter(thread_name) ? -1 : find_group(key);
    if (group < 0) {
        wall_record_unsampled(thread_name, nanos);
        return;
    }
    orphan_groups[group].key = key;
    if (atomic_fetch_add(&orphan_groups[group].nanos, nanos) == 0) {
        (void)snprintf(origins[group].name, sizeof(origins[group].name), "%s", thread_name);
        origins[group].waits_since = jp_monotonic_nanos();
    }
}

void wall_orphans_expire(bool all)
{
    const int64_t now = jp_monotonic_nanos();
    for (int i = 0; i < ORPHAN_GROUPS; i++)
        if (orphan_groups[i].nanos && (all || now - origins[i].waits_since > EXPIRY_NS))
            wall_record_unsampled(origins[i].name, atomic_exchange(&orphan_groups[i].nanos, 0));
}

#include "profilers/wall_orphans.h"

#include "jvmpulse/clock.h"
#include "profilers/sampler.h"

#define EXPIRY_NS (60 * JP_NANOS_PER_SECOND)

static struct {
    struct label_set labels;
    int64_t waits_since;
} origins[ORPHAN_GROUPS];

void wall_record_unsampled(const struct label_set *labels, int64_t nanos)
{
    if (nanos <= 0)
        return;
    struct label_set running = {0};
    label_set_add_all(&running, labels);
    label_set_add(&running, &state_label, "RUNNABLE");
    const struct sample sample = {
        .marker = "[unsampled]", .labels = &running, .weight = nanos, .count = 1};
    sample_record(JP_KIND_WALL, &sample);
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

void wall_orphans_leave(const struct label_set *labels, int64_t nanos)
{
    if (nanos == 0)
        return;
    const uint64_t key = wall_orphans_key(labels);
    /* A label besides `thread` names a piece of work, which no later thread will take up. */
    const int group = label_set_count(labels) > 1 ? -1 : find_group(key);
    if (group < 0) {
        wall_record_unsampled(labels, nanos);
        return;
    }
    orphan_groups[group].key = key;
    if (atomic_fetch_add(&orphan_groups[group].nanos, nanos) == 0) {
        origins[group].labels.size = 0;
        label_set_add_all(&origins[group].labels, labels);
        origins[group].waits_since = jp_monotonic_nanos();
    }
}

void wall_orphans_expire(bool all)
{
    const int64_t now = jp_monotonic_nanos();
    for (int i = 0; i < ORPHAN_GROUPS; i++)
        if (orphan_groups[i].nanos && (all || now - origins[i].waits_since > EXPIRY_NS))
            wall_record_unsampled(&origins[i].labels, atomic_exchange(&orphan_groups[i].nanos, 0));
}

#include "profilers/wall_orphans.h"

#include "jvmpulse/clock.h"

struct orphan_group orphan_groups[ORPHAN_GROUPS];

uint64_t wall_orphans_key(const struct label_set *labels)
{
    return label_set_hash(labels) | 1;
}

int64_t wall_orphans_adopt(struct thread *thread, const struct label_set *labels)
{
    const int64_t now = jp_clock_nanos(CLOCK_MONOTONIC_COARSE);
    if (now - atomic_exchange(&thread->last_sampled, now) < ORPHAN_AFTER_NS)
        return 0;
    const uint64_t key = wall_orphans_key(labels);
    for (struct orphan_group *group = orphan_groups; group < orphan_groups + ORPHAN_GROUPS; group++)
        if (group->key == key)
            return atomic_exchange(&group->nanos, 0);
    return 0;
}

#include "profilers/wall_orphans.h"

#include "jvmpulse/clock.h"

struct orphan_group orphan_groups[ORPHAN_GROUPS];

uint64_t wall_orphans_key(const char *thread_name)
{
    uint64_t hash = 0;
    for (const char *at = thread_name; *at; at++)
        if (*at < '0' || *at > '9')
            hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    return hash | 1;
}

int64_t wall_orphans_adopt(struct thread *thread, const char *thread_name)
{
    const int64_t now = jp_clock_nanos(CLOCK_MONOTONIC_COARSE);
    if (now - atomic_exchange(&thread->last_sampled, now) < ORPHAN_AFTER_NS)
        return 0;
    const uint64_t key = wall_orphans_key(thread_name);
    for (struct orphan_group *group = orphan_groups; group < orphan_groups + ORPHAN_GROUPS; group++)
        if (group->key == key)
            return atomic_exchange(&group->nanos, 0);
    return 0;
}

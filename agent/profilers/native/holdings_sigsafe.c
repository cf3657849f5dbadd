#include "profilers/native/holdings.h"

#include "jvmpulse/util.h"

_Static_assert(sizeof(struct holding) == sizeof(uint64_t), "a holding is changed in one step");

struct holding_losses holding_losses;
_Atomic uint32_t recent_frees[1 << CALLER_BITS];

void holding_note_freed(struct holding holding)
{
    if (!holding.weight)
        return;
    recent_frees[holding.caller]++;
    site_release(holding.site);
}

bool slot_claim(struct slot slot, struct holding holding)
{
    uint64_t empty = SLOT_EMPTY;
    if (*slot.key != empty || !atomic_compare_exchange_strong(slot.key, &empty, SLOT_BUSY))
        return false;
    *slot.holding = holding;
    return true;
}

struct holding slot_take(struct slot slot, uint64_t key)
{
    if (!atomic_compare_exchange_strong(slot.key, &key, SLOT_BUSY))
        return (struct holding){0};
    const struct holding holding = atomic_exchange(slot.holding, (struct holding){0});
    *slot.key = SLOT_EMPTY;
    return holding;
}

struct holding slot_copy(struct slot slot, uint64_t key)
{
    const struct holding holding = *slot.holding;
    if (!holding.weight || !site_acquire(holding.site))
        return (struct holding){0};
    const struct holding now = *slot.holding;
    if (now.weight && now.site == holding.site && *slot.key == key)
        return now;
    site_release(holding.site);
    return (struct holding){0};
}

bool slot_visit(struct slot slot, uint64_t key, uint64_t units, holding_visitor *visit,
                void *context)
{
    struct holding holding = slot_copy(slot, key);
    if (!holding.weight)
        return true;
    const uint32_t site = holding.site;
    const uint64_t bytes = visit(site, holding.weight * units, context);
    struct holding heavier = holding;
    heavier.weight = JP_MIN(bytes / units, HOLDING_MAX_WEIGHT);
    if (heavier.weight > holding.weight)
        atomic_compare_exchange_strong(slot.holding, &holding, heavier);
    site_release(site);
    return bytes > 0;
}

/* A search reads every key in use, which takes less time than the system call that it goes with. */
#include "profilers/native/regions.h"

#include "arch/memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A key is the number of the first page, above the count of pages. */
#define COUNT_BITS 28

struct pages {
    uint64_t first;
    uint64_t end;
};

static _Atomic uint64_t keys[REGION_SLOTS];
static _Atomic struct holding holdings[REGION_SLOTS];
static _Atomic uint32_t slots_used;
static _Atomic uint32_t held;

uint64_t region_pages(size_t size)
{
    return size / MEMORY_PAGE + (size % MEMORY_PAGE != 0);
}

static struct pages pages_at(uintptr_t address, size_t size)
{
    return (struct pages){address / MEMORY_PAGE, address / MEMORY_PAGE + region_pages(size)};
}

static struct pages pages_of(uint64_t key)
{
    const uint64_t first = key >> COUNT_BITS;
    return (struct pages){first, key > SLOT_BUSY ? first + key % (1 << COUNT_BITS) : 0};
}

static uint64_t key_of(struct pages pages)
{
    return pages.first << COUNT_BITS | (pages.end - pages.first);
}

static bool overlap(struct pages a, struct pages b)
{
    return a.first < b.end && b.first < a.end;
}

static struct slot slot_of(uint32_t index)
{
    return (struct slot){&keys[index], &holdings[index]};
}

static void add(struct pages pages, struct holding holding)
{
    const bool fits = pages.first && pages.first >> (64 - COUNT_BITS) == 0 &&
                      (pages.end - pages.first) >> COUNT_BITS == 0;
    for (uint32_t i = 0; fits && i < REGION_SLOTS; i++) {
        if (!slot_claim(slot_of(i), holding))
            continue;
        for (uint32_t used = slots_used; used <= i;)
            atomic_compare_exchange_weak(&slots_used, &used, i + 1);
        held++;
        keys[i] = key_of(pages);
        return;
    }
    holding_losses.samples++;
    site_release(holding.site);
}

void region_add(uintptr_t address, size_t size, struct holding holding)
{
    add(pages_at(address, size), holding);
}

struct holding region_copy(uintptr_t address)
{
    for (uint32_t i = 0; i < slots_used; i++) {
        const uint64_t key = keys[i];
        if (overlap(pages_of(key), pages_at(address, 1)))
            return slot_copy(slot_of(i), key);
    }
    return (struct holding){0};
}

static struct holding take(uint32_t index, uint64_t key)
{
    const struct holding holding = slot_take(slot_of(index), key);
    held -= holding.weight != 0;
    return holding;
}

/* Fails if another thread has cut another part first. */
static void try_cut(uint32_t index, uint64_t key, struct pages cut)
{
    const struct pages before = {pages_of(key).first, cut.first};
    const struct pages after = {cut.end, pages_of(key).end};
    const bool keeps_before = before.first < before.end;
    const bool keeps_after = after.first < after.end;
    if (keeps_before && keeps_after) {
        const struct holding copy = slot_copy(slot_of(index), key);
        /* There may be no slot for the second part, so that is the smaller. */
        const bool after_stays = after.end - after.first > before.end - before.first;
        if (atomic_compare_exchange_strong(&keys[index], &key,
                                           key_of(after_stays ? after : before)) &&
            copy.weight)
            add(after_stays ? before : after, copy);
        else
            site_release(copy.site);
    } else if (keeps_before || keeps_after) {
        atomic_compare_exchange_strong(&keys[index], &key, key_of(keeps_before ? before : after));
    } else {
        holding_note_freed(take(index, key));
    }
}

void regions_cut(uintptr_t address, size_t size)
{
    const struct pages cut = pages_at(address, size);
    for (uint32_t i = 0, used = size ? slots_used : 0; i < used; i++)
        for (uint64_t key; overlap(pages_of(key = keys[i]), cut);)
            try_cut(i, key, cut);
}

/* With MS_ASYNC the kernel only checks that all is mapped. */
void regions_check(void)
{
    for (uint32_t i = 0; i < slots_used; i++) {
        const uint64_t key = keys[i];
        const struct pages pages = pages_of(key);
        if (pages.end &&
            syscall(SYS_msync, pages.first * MEMORY_PAGE, (pages.end - pages.first) * MEMORY_PAGE,
                    MS_ASYNC) != 0 &&
            errno == ENOMEM) {
            const struct holding gone = take(i, key);
            holding_losses.frees += gone.weight != 0;
            holding_note_freed(gone);
        }
    }
}

void regions_visit(holding_visitor *visit, void *context)
{
    for (uint32_t i = 0; i < slots_used; i++) {
        const uint64_t key = keys[i];
        const struct pages pages = pages_of(key);
        if (pages.end && !slot_visit(slot_of(i), key, pages.end - pages.first, visit, context))
            site_release(take(i, key).site);
    }
}

double regions_fullness(void)
{
    return (double)held / REGION_SLOTS;
}

#include "hotspot/humongous.h"

#include "jvm/collections.h"
#include "jvm/jvm.h"
#include "jvm/vm_structs.h"
#include "jvmpulse/util.h"
#include "support/cost.h"

#include <stdio.h>

enum {
    SMALLEST_SHIFT = 20,
    LARGEST_SHIFT = 29,
    MOST_REGIONS = 1 << 20,
};

/* G1's table of regions. It keeps its place and its length. */
static struct {
    const char *const volatile *regions; /* One that was never used is NULL. */
    size_t count;
    size_t first; /* The heap's address, in regions. */
    unsigned shift;
    int tag_offset;
    const volatile uint32_t *humongous_regions;
} g1;

/* For each region, the ticket of the watched object that begins there, or 0. */
static _Atomic uint32_t *_Atomic tickets;
static _Atomic uint32_t last_ticket;
static _Atomic uint32_t starting_tag; /* That of a region in which such an object begins. */
static _Atomic uint32_t moves;
static uint32_t regions_before_pause;

static uint32_t tag_of(size_t region)
{
    const char *fields = g1.regions[region];
    return fields ? *(const volatile uint32_t *)(fields + g1.tag_offset) : 0;
}

static void on_pause_start(void)
{
    regions_before_pause = *g1.humongous_regions;
}

/* The lowest region from `from` on in which an unwatched object begins, or g1.count. */
static size_t next_unwatched(size_t from)
{
    while (from < g1.count && (tickets[from] || tag_of(from) != starting_tag))
        from++;
    return from;
}

/*
 * From JDK 21, the last full collection before an OutOfMemoryError slides these objects together.
 * It comes right after another, so it frees none: a ticket that lost its place then takes a new
 * one.
 */
static void on_pause_finish(void)
{
    const bool all_live = *g1.humongous_regions == regions_before_pause;
    size_t place = 0;
    for (size_t region = 0; starting_tag && region < g1.count; region++) {
        const uint32_t ticket = tickets[region];
        if (!ticket || tag_of(region) == starting_tag)
            continue;
        if (all_live && (place = next_unwatched(place)) < g1.count) {
            tickets[place] = ticket;
            moves++;
        }
        tickets[region] = 0;
    }
}

/* The types gained the prefix G1 in JDK 23 and 24. */
static int offset_in(const char *type, const char *field)
{
    char renamed[64];
    snprintf(renamed, sizeof(renamed), "G1%s", type);
    return JP_MAX(vm_offset(type, field), vm_offset(renamed, field));
}

static bool find_regions(void)
{
    const uintptr_t *heap = vm_static("Universe", "_collectedHeap");
    enum {
        MANAGER,
        TABLE,
        BASE,
        LENGTH,
        BIAS,
        SHIFT,
        TYPE,
        TAG,
        SET,
        SET_LENGTH,
        OFFSETS
    };
    const int at[OFFSETS] = {
        [MANAGER] = vm_offset("G1CollectedHeap", "_hrm"),
        [TABLE] = offset_in("HeapRegionManager", "_regions"),
        [BASE] = vm_offset("G1HeapRegionTable", "_base"),
        [LENGTH] = vm_offset("G1HeapRegionTable", "_length"),
        [BIAS] = vm_offset("G1HeapRegionTable", "_bias"),
        [SHIFT] = vm_offset("G1HeapRegionTable", "_shift_by"),
        [TYPE] = offset_in("HeapRegion", "_type"),
        [TAG] = offset_in("HeapRegionType", "_tag"),
        [SET] = vm_offset("G1CollectedHeap", "_humongous_set"),
        [SET_LENGTH] = offset_in("HeapRegionSetBase", "_length"),
    };
    for (int i = 0; i < OFFSETS; i++)
        if (!heap || at[i] < 0)
            return false;
    const bool manager_is_apart = jvm_version() >= 12 && jvm_version() <= 15;
    const uintptr_t manager = *heap + (uintptr_t)at[MANAGER];
    const char *table = (manager_is_apart ? *(const char **)manager : (char *)manager) + at[TABLE];
    g1.regions = *(const char *const **)(table + at[BASE]);
    g1.count = *(const size_t *)(table + at[LENGTH]);
    g1.first = *(const size_t *)(table + at[BIAS]);
    g1.shift = *(const unsigned *)(table + at[SHIFT]);
    g1.tag_offset = at[TYPE] + at[TAG];
    g1.humongous_regions = (const uint32_t *)(*heap + (uintptr_t)(at[SET] + at[SET_LENGTH]));
    return g1.shift >= SMALLEST_SHIFT && g1.shift <= LARGEST_SHIFT && g1.count <= MOST_REGIONS &&
           (int64_t)(g1.count << g1.shift) == collections_heap_limit();
}

bool humongous_start(void)
{
    static struct collection_listener listener = {on_pause_start, .finish = on_pause_finish};
    if (tickets || !jvm_flag_is_on("UseG1GC"))
        return true;
    tickets = find_regions() ? calloc(g1.count, sizeof(*tickets)) : NULL;
    if (tickets == NULL)
        return false;
    cost_add_memory((int64_t)(g1.count * sizeof(*tickets)));
    collections_listen(&listener);
    return true;
}

bool humongous_watch(jobject object, int64_t size, struct humongous *out)
{
    if (!tickets || size <= INT64_C(1) << (g1.shift - 1))
        return false;
    const uint32_t moves_before = moves;
    const uintptr_t address = *(const volatile uintptr_t *)object;
    const size_t region = (address >> g1.shift) - g1.first;
    if (region >= g1.count || address != (region + g1.first) << g1.shift)
        return false;
    /* The caller's reference keeps the object, but the very first may be moving just now. */
    if (!starting_tag && *(const volatile uintptr_t *)object == address)
        starting_tag = tag_of(region);
    *out = (struct humongous){(last_ticket += 2) | 1, (uint32_t)region, moves_before};
    tickets[region] = out->ticket;
    return true;
}

bool humongous_is_collected(struct humongous *object)
{
    if (tickets[object->region] == object->ticket)
        return false;
    const uint32_t moves_now = moves;
    for (size_t region = 0; moves_now != object->moves && region < g1.count; region++) {
        if (tickets[region] == object->ticket) {
            *object = (struct humongous){object->ticket, (uint32_t)region, moves_now};
            return false;
        }
    }
    return true;
}

/*
 * A compiled method ends in its cold code: short stretches that set up a trap or a slow call, and
 * belong all over the source. Those are made late, so a stale position stands on most of them,
 * where a true one stands only on its own few. docs/positions.md says how well this tells.
 */
#include "stacks/stale_positions.h"

#include "jvm/call_sites.h"
#include "stacks/runtime_calls.h"

#define TRAPS_WINDOW 256
#define TRAPS_NEEDED 3
#define TRAP_CALL_BYTES 8 /* A call and its alignment. */
#define REPEATS_WINDOW 32
#define REPEATS_NEEDED 5
#define REPEATS_PERCENT 30
#define STRAYS_MAX 2

#define INVOKEVIRTUAL 182
#define INVOKEDYNAMIC 186

static bool is_at_call(struct scope scope)
{
    if (!scope.vm_method || scope.bci < 0)
        return false;
    const uint8_t *constant = *(const uint8_t *const *)(scope.vm_method + code_layout.method_const);
    const uint8_t opcode = constant[runtime_layout.bytecodes + scope.bci];
    return opcode >= INVOKEVIRTUAL && opcode <= INVOKEDYNAMIC;
}

static bool same_place(struct scope a, struct scope b)
{
    return a.vm_method == b.vm_method && a.bci == b.bci;
}

static bool lies_within(const struct blob *method, struct scope inner, struct scope call)
{
    while (!same_place(inner, call)) {
        if (!inner.caller)
            return false;
        inner = call_site_read(method, inner.caller);
    }
    return true;
}

/* How often the position stands on the set-up of a trap that has nothing to do with it. */
static int foreign_traps(const struct blob *method, struct site_table sites, uint32_t position)
{
    const struct scope call = call_site_read(method, position);
    struct scope counted = call;
    int count = 0;
    for (int32_t i = sites.count - 1; i > 0 && i > sites.count - TRAPS_WINDOW; i--) {
        const struct site before = call_site_at(sites, i - 1);
        const struct site after = call_site_at(sites, i);
        if (before.scope != position || !after.scope ||
            after.offset - before.offset > TRAP_CALL_BYTES)
            continue;
        const struct scope trap = call_site_read(method, after.scope);
        if (trap.has_values && !same_place(trap, counted) && !lies_within(method, trap, call)) {
            counted = trap;
            count++;
        }
    }
    return count;
}

static bool fills_the_end(struct site_table sites, uint32_t position)
{
    const int32_t window = sites.count < REPEATS_WINDOW ? sites.count : REPEATS_WINDOW;
    int count = 0;
    for (int32_t i = sites.count - window; i < sites.count; i++)
        count += call_site_at(sites, i).scope == position;
    return count >= REPEATS_NEEDED && 100 * count >= REPEATS_PERCENT * window;
}

/* The JVM stores equal scopes once, so equal positions have the same number. */
static bool is_stale(const struct blob *method, struct site_table sites, uint32_t position)
{
    const struct scope scope = call_site_read(method, position);
    return !scope.has_values && is_at_call(scope) &&
           (fills_the_end(sites, position) ||
            foreign_traps(method, sites, position) >= TRAPS_NEEDED);
}

/* The nearest site in the given direction that has another position, or -1. */
static int32_t sound_neighbour(struct site_table sites, int32_t index, int step, uint32_t stale)
{
    for (index += step; index >= 0 && index < sites.count; index += step) {
        const uint32_t position = call_site_at(sites, index).scope;
        if (position && position != stale)
            return index;
    }
    return -1;
}

static bool runs_under(const struct blob *method, struct site site, uintptr_t vm_method)
{
    for (uint32_t position = site.scope; position;) {
        const struct scope scope = call_site_read(method, position);
        if (scope.vm_method == vm_method)
            return true;
        position = scope.caller;
    }
    return false;
}

/*
 * The next sound site, unless that is a stray: the compiler moves single instructions into other
 * methods' loops. Code that has the same method before it and soon after it belongs to that method.
 */
static int32_t replacement(const struct blob *method, struct site_table sites, int32_t index)
{
    const uint32_t stale = call_site_at(sites, index).scope;
    const int32_t before = sound_neighbour(sites, index, -1, stale);
    const int32_t next = sound_neighbour(sites, index, 1, stale);
    if (before < 0)
        return next;
    const uintptr_t around = call_site_read(method, call_site_at(sites, before).scope).vm_method;
    int32_t after = next;
    for (int strays = 0; strays <= STRAYS_MAX && after >= 0; strays++) {
        if (runs_under(method, call_site_at(sites, after), around))
            return after;
        after = sound_neighbour(sites, after, 1, stale);
    }
    return next;
}

uintptr_t stale_position_skip(uintptr_t pc)
{
    const struct blob method = code_cache_find(pc);
    if (!runtime_layout.ready || method.kind != BLOB_METHOD)
        return pc;
    const struct site_table sites = call_site_table(&method);
    const int32_t index = call_site_search(sites, (int64_t)(pc - method.code) + 1);
    const uint32_t position = index < sites.count ? call_site_at(sites, index).scope : 0;
    if (!position || !is_stale(&method, sites, position))
        return pc;
    const int32_t sound = replacement(&method, sites, index);
    return sound < 0 ? pc : method.code + call_site_at(sites, sound).offset - 1;
}

/*
 * A compiled method ends in its cold code: short stretches that set up a trap or a slow call, and
 * belong all over the source. Those are made late, so a stale position stands on most of them,
 * where a true one stands only on its own few. docs/positions.md says how well this tells.
 */
#include "hotspot/stale_positions.h"

#include "hotspot/methods.h"

#define TRAPS_WINDOW 256
#define TRAPS_NEEDED 3
#define TRAP_CALL_BYTES 8 /* A call and its alignment. */
#define REPEATS_WINDOW 32
#define REPEATS_NEEDED 5
#define REPEATS_PERCENT 30
#define STRAYS_MAX 2
#define NEIGHBOURS_MAX 1024

#define INVOKEVIRTUAL 182
#define INVOKEDYNAMIC 186

static bool is_at_call(struct scope_desc scope)
{
    struct method_view view;
    if (!method_view(scope.method, &view) || (uint32_t)scope.bci >= view.code_size)
        return false;
    const uint64_t opcode = memory_unsigned(view.bytecodes + scope.bci, 1);
    return opcode >= INVOKEVIRTUAL && opcode <= INVOKEDYNAMIC;
}

static bool same_place(struct scope_desc a, struct scope_desc b)
{
    return a.method == b.method && a.bci == b.bci;
}

static bool lies_within(const struct blob *method, struct scope_desc inner, struct scope_desc call)
{
    while (!same_place(inner, call)) {
        if (!inner.caller)
            return false;
        inner = scope_desc_read(method, inner.caller);
    }
    return true;
}

/* How often the position stands on the set-up of a trap that has nothing to do with it. */
static int foreign_traps(const struct blob *method, struct pc_descs descs, uint32_t position)
{
    const struct scope_desc call = scope_desc_read(method, position);
    struct scope_desc counted = call;
    int count = 0;
    for (int32_t i = descs.count - 1; i > 0 && i > descs.count - TRAPS_WINDOW; i--) {
        const struct pc_desc before = pc_desc_at(descs, i - 1);
        const struct pc_desc after = pc_desc_at(descs, i);
        if (before.scope != position || !after.scope ||
            after.offset - before.offset > TRAP_CALL_BYTES)
            continue;
        const struct scope_desc trap = scope_desc_read(method, after.scope);
        if (trap.has_values && !same_place(trap, counted) && !lies_within(method, trap, call)) {
            counted = trap;
            count++;
        }
    }
    return count;
}

static bool fills_the_end(struct pc_descs descs, uint32_t position)
{
    const int32_t window = descs.count < REPEATS_WINDOW ? descs.count : REPEATS_WINDOW;
    int count = 0;
    for (int32_t i = descs.count - window; i < descs.count; i++)
        count += pc_desc_at(descs, i).scope == position;
    return count >= REPEATS_NEEDED && 100 * count >= REPEATS_PERCENT * window;
}

/* The JVM stores equal scopes once, so equal positions have the same number. */
static bool is_stale(const struct blob *method, struct pc_descs descs, uint32_t position)
{
    const struct scope_desc scope = scope_desc_read(method, position);
    return !scope.has_values && is_at_call(scope) &&
           (fills_the_end(descs, position) ||
            foreign_traps(method, descs, position) >= TRAPS_NEEDED);
}

/* The nearest PcDesc in the given direction that has another position, or -1. */
static int32_t sound_neighbour(struct pc_descs descs, int32_t index, int step, uint32_t stale)
{
    for (int i = 0; i < NEIGHBOURS_MAX; i++) {
        index += step;
        if (index < 0 || index >= descs.count)
            break;
        const uint32_t position = pc_desc_at(descs, index).scope;
        if (position && position != stale)
            return index;
    }
    return -1;
}

static bool runs_under(const struct blob *method, struct pc_desc desc, uintptr_t wanted)
{
    for (uint32_t position = desc.scope; position;) {
        const struct scope_desc scope = scope_desc_read(method, position);
        if (scope.method == wanted)
            return true;
        position = scope.caller;
    }
    return false;
}

/*
 * The next sound PcDesc, unless that is a stray: the compiler moves single instructions into other
 * methods' loops. Code that has the same method before it and soon after it belongs to that method.
 */
static int32_t replacement(const struct blob *method, struct pc_descs descs, int32_t index)
{
    const uint32_t stale = pc_desc_at(descs, index).scope;
    const int32_t before = sound_neighbour(descs, index, -1, stale);
    const int32_t next = sound_neighbour(descs, index, 1, stale);
    if (before < 0)
        return next;
    const uintptr_t around = scope_desc_read(method, pc_desc_at(descs, before).scope).method;
    int32_t after = next;
    for (int strays = 0; strays <= STRAYS_MAX && after >= 0; strays++) {
        if (runs_under(method, pc_desc_at(descs, after), around))
            return after;
        after = sound_neighbour(descs, after, 1, stale);
    }
    return next;
}

bool position_of_instruction(const struct blob *method, uintptr_t pc, struct position *position)
{
    const struct pc_descs descs = pc_descs_of(method);
    const int32_t index = pc_desc_search(descs, (int64_t)(pc - method->code.begin) + 1);
    const uint32_t noted = index < descs.count ? pc_desc_at(descs, index).scope : 0;
    if (!noted)
        return position_of_method(method, position);
    const int32_t sound = is_stale(method, descs, noted) ? replacement(method, descs, index) : -1;
    return position_of_scope(method, sound < 0 ? noted : pc_desc_at(descs, sound).scope, position);
}

#include "profilers/running_holders.h"

#include "arch/memory.h"
#include "hotspot/heap.h"
#include "hotspot/java_thread.h"
#include "hotspot/monitors.h"
#include "hotspot/walker.h"
#include "sampling/samples.h"

struct holder_trap holder_traps[HOLDER_TRAPS];
_Atomic uint32_t holder_traps_in_use;

static bool keeps_others_waiting(const struct thread *thread, const struct holder_trap *trap)
{
    if (trap->place->waiters <= 0)
        return false;
    const uintptr_t monitor = trap->monitor;
    if (monitor)
        return monitor_owner_is(monitor, monitor_owner(monitor), java_thread_of(thread->jni));
    const uintptr_t owner = heap_read_reference(heap_read_root(trap->root), trap->owner_offset);
    return owner &&
           (int64_t)memory_word(owner + java_thread_layout.id_field) == origin_java_id(thread);
}

static void fill(struct holder_trap *trap, struct thread *thread, const ucontext_t *context,
                 const struct holder_trap *filled)
{
    const uint32_t depth = samples_depth();
    trap->stack.depth = filled ? filled->stack.depth : 0;
    if (filled) {
        memcpy(trap->stack.frames, filled->stack.frames, trap->stack.depth * sizeof(struct frame));
    } else {
        walker_walk(thread, context, &trap->stack, depth + 1);
        stack_truncate(&trap->stack, depth);
    }
    thread_labels(thread, &trap->labels);
    trap->origin = origin_of(thread);
}

/* The lock is checked again once the trap is taken, since it may have been set anew meanwhile. */
static bool spring(struct holder_trap *trap, const struct thread *thread)
{
    enum trap_state expected = TRAP_SET;
    if (trap->state != TRAP_SET || !keeps_others_waiting(thread, trap) ||
        !atomic_compare_exchange_strong(&trap->state, &expected, TRAP_FILLING))
        return false;
    if (keeps_others_waiting(thread, trap))
        return true;
    trap->state = TRAP_SET;
    return false;
}

static void fill_all(uint32_t in_use, struct thread *thread, const ucontext_t *context)
{
    uint32_t sprung = 0;
    const struct holder_trap *filled = NULL;
    memory_guard_check(true);
    for (int i = 0; i < HOLDER_TRAPS; i++) {
        if (in_use >> i & 1 && spring(&holder_traps[i], thread)) {
            fill(&holder_traps[i], thread, context, filled);
            filled = &holder_traps[i];
            sprung |= 1U << i;
        }
    }
    for (int i = 0; i < HOLDER_TRAPS; i++)
        if (sprung >> i & 1)
            holder_traps[i].state = TRAP_FULL;
}

bool holder_traps_on_signal(struct thread *thread, const siginfo_t *info, const ucontext_t *context)
{
    const uint32_t in_use = holder_traps_in_use;
    bool is_for_trap = false;
    bool may_spring = false;
    for (int i = 0; i < HOLDER_TRAPS && in_use >> i; i++) {
        const struct holder_trap *trap = &holder_traps[i];
        is_for_trap |= info->si_code == SI_TIMER && trap->timer == info->si_timerid + 1;
        may_spring |= trap->state == TRAP_SET && trap->place->waiters > 0;
    }
    if (may_spring && thread->jni && walker.uses_tables && walker_has_room(thread, context))
        fill_all(in_use, thread, context);
    return is_for_trap;
}

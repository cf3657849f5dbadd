/*
 * A lock gets its monitor only when a second thread wants it. The first thread is not told, so the
 * monitor's `_owner` has one of these forms:
 *
 *                               taken before that              taken afterwards
 *     stack locking, to 23      an address in its stack        the JavaThread
 *     stack locking, 24 and 25  anonymous, and _stack_locker   the Thread.tid
 *     lightweight, from 21      anonymous, and the object is   as above, by release
 *                               on the thread's lock stack
 */
#include "hotspot/monitors.h"

#include "hotspot/java_thread.h"
#include "hotspot/layout.h"

#define OWNER_ANONYMOUS 1
/* The monitor is being freed. Before JDK 21 the marker is -1. */
#define OWNER_DEFLATER 2

/* The mark word of an object. */
#define MARK_LOCK_MASK 3
#define MARK_HAS_MONITOR 2
#define MARK_HASH_SHIFT 11
#define MARK_HASH_MASK 0x7fffffff

uintptr_t monitor_entered_by(uintptr_t thread)
{
    return vm_read(thread, vm.thread_pending_monitor);
}

uintptr_t monitor_entered_by_caller(uintptr_t thread)
{
    return vm_read_mapped(thread, vm.thread_pending_monitor);
}

uintptr_t monitor_waited_on_by(uintptr_t thread)
{
    return vm_read(thread, vm.thread_waiting_monitor);
}

uintptr_t monitor_owner(uintptr_t monitor)
{
    const uintptr_t owner = vm_read(monitor, vm.monitor_owner);
    return owner == OWNER_DEFLATER || owner == UINTPTR_MAX ? 0 : owner;
}

int64_t monitor_owner_id(uintptr_t owner)
{
    return vm_has(vm.thread_owner_id) && owner > OWNER_DEFLATER ? (int64_t)owner : 0;
}

/*
 * The monitor's own reference to its object is weak, and a concurrent collector may leave it stale
 * for long. So this goes by the mark word, which points to the monitor or, with compact headers,
 * has the hash under which the monitor is filed.
 */
bool monitor_is_of(uintptr_t monitor, uintptr_t object)
{
    const uintptr_t mark = memory_word(object);
    const uintptr_t hash = mark >> MARK_HASH_SHIFT & MARK_HASH_MASK;
    return mark == (monitor | MARK_HAS_MONITOR) ||
           ((mark & MARK_LOCK_MASK) == MARK_HAS_MONITOR && hash &&
            hash == vm_read(monitor, vm.monitor_metadata));
}

static bool is_on_lock_stack(uintptr_t monitor, uintptr_t thread)
{
    const uintptr_t lock_stack = thread + vm.thread_lock_stack.offset;
    const uintptr_t top = thread + vm_read(lock_stack, vm.lock_stack_top);
    uintptr_t slot = lock_stack + vm.lock_stack_base.offset;
    for (int i = 0; i < LOCK_STACK_CAPACITY && slot < top; i++, slot += sizeof(uintptr_t))
        if (monitor_is_of(monitor, memory_word(slot)))
            return true;
    return false;
}

static bool is_in_stack(uintptr_t address, uintptr_t thread)
{
    const struct stack_bounds stack = java_thread_stack(thread);
    return address >= stack.low && address < stack.high;
}

bool monitor_owner_is(uintptr_t monitor, uintptr_t owner, uintptr_t thread)
{
    if (!owner)
        return false;
    if (owner == OWNER_ANONYMOUS) {
        const uintptr_t locker = vm_read(monitor, vm.monitor_stack_locker);
        return locker ? is_in_stack(locker, thread) : is_on_lock_stack(monitor, thread);
    }
    if (vm_has(vm.thread_owner_id))
        return owner == vm_read(thread, vm.thread_owner_id);
    return owner == thread || is_in_stack(owner, thread);
}

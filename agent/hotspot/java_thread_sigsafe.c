#include "hotspot/java_thread.h"

#include "hotspot/heap.h"
#include "hotspot/layout.h"
#include "jvmpulse/util.h"

#include <jvmti.h>

/* HotSpot's JavaThreadState, which has had these values since JDK 1.4. Odd ones are transitions. */
enum {
    THREAD_IN_JAVA = 8,
    THREAD_BLOCKED = 10,
};

/* The ThreadState of its OSThread. */
enum {
    OS_RUNNABLE = 2,
    OS_MONITOR_WAIT = 3,
    OS_CONDVAR_WAIT = 4,
};

/* The values of Thread.threadStatus. */
enum {
    STATUS_RUNNABLE = JVMTI_JAVA_LANG_THREAD_STATE_RUNNABLE,
    STATUS_BLOCKED = JVMTI_JAVA_LANG_THREAD_STATE_BLOCKED,
    STATUS_WAITING = JVMTI_JAVA_LANG_THREAD_STATE_WAITING,
    STATUS_TIMED = JVMTI_JAVA_LANG_THREAD_STATE_TIMED_WAITING,
};

struct java_thread_layout java_thread_layout;

struct stack_bounds java_thread_stack(uintptr_t thread)
{
    const uintptr_t base = vm_read(thread, vm.thread_stack_base);
    const uintptr_t size = vm_read(thread, vm.thread_stack_size);
    return (struct stack_bounds){size <= base ? base - size : base, base, .may_vanish = true};
}

struct stack_bounds java_thread_own_stack(uintptr_t thread)
{
    const uintptr_t base = vm_read_mapped(thread, vm.thread_stack_base);
    return (struct stack_bounds){.low = base - vm_read_mapped(thread, vm.thread_stack_size),
                                 .high = base};
}

bool java_thread_in_java(uintptr_t thread)
{
    return vm_read(thread, vm.thread_state) == THREAD_IN_JAVA;
}

struct registers java_thread_anchor(uintptr_t thread)
{
    const uintptr_t anchor = thread + vm.thread_anchor.offset;
    return (struct registers){.sp = vm_read(anchor, vm.anchor_sp),
                              .fp = vm_read(anchor, vm.anchor_fp),
                              .pc = vm_read(anchor, vm.anchor_pc)};
}

static uintptr_t os_state(uintptr_t thread)
{
    return vm_read(vm_read(thread, vm.thread_os_thread), vm.os_thread_state);
}

static jint status_in_heap(uintptr_t thread)
{
    const struct java_thread_layout *layout = &java_thread_layout;
    uintptr_t object = vm_has(vm.thread_object)
                           ? vm_read(thread, vm.thread_object)
                           : heap_read_root(vm_read(thread, vm.thread_object_handle));
    if (layout->holder_field)
        object = heap_read_reference(object, layout->holder_field);
    return object ? (jint)memory_unsigned(object + layout->status_field, sizeof(jint)) : 0;
}

jint java_thread_status(uintptr_t thread)
{
    static const jint known[] = {
        STATUS_RUNNABLE,
        STATUS_BLOCKED,
        STATUS_WAITING | JVMTI_THREAD_STATE_PARKED,
        STATUS_WAITING | JVMTI_THREAD_STATE_IN_OBJECT_WAIT,
        STATUS_TIMED | JVMTI_THREAD_STATE_PARKED,
        STATUS_TIMED | JVMTI_THREAD_STATE_IN_OBJECT_WAIT,
        STATUS_TIMED | JVMTI_THREAD_STATE_SLEEPING,
    };
    const jint status = status_in_heap(thread);
    for (size_t i = 0; i < JP_COUNT(known); i++)
        if (status == known[i])
            return status;
    return 0;
}

int64_t java_thread_mounted_id(uintptr_t thread)
{
    if (!vm_has(vm.thread_current_handle) || !java_thread_layout.id_field)
        return 0;
    const uintptr_t current = heap_read_root(vm_read(thread, vm.thread_current_handle));
    if (!current || current == heap_read_root(vm_read(thread, vm.thread_object_handle)))
        return 0;
    return (int64_t)memory_word(current + java_thread_layout.id_field);
}

bool java_thread_waits_for_monitor(uintptr_t thread)
{
    return os_state(thread) == OS_MONITOR_WAIT;
}

bool java_thread_is_held(uintptr_t thread, jint status)
{
    const uintptr_t state = vm_read(thread, vm.thread_state);
    if (state != THREAD_BLOCKED && state % 2 == 0)
        return false;
    /* A thread that wakes keeps its Java state until the JVM has let it back in. */
    const uintptr_t waits_in = os_state(thread);
    return waits_in == OS_RUNNABLE || (waits_in == OS_CONDVAR_WAIT && status == STATUS_RUNNABLE);
}

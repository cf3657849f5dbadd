/*
 * A sleeper's stack is walked from its frame anchor, with no handshake and no safepoint, and so
 * also during a pause. Nothing holds the thread still. The walk counts only if the thread's CPU
 * clock has not moved meanwhile, which also shows that it has not ended.
 *
 * Without the JVM's tables, JVMTI gives the stacks, and each call waits until a pause is over.
 */
#include "profilers/sleepers.h"

#include "hotspot/heap.h"
#include "hotspot/java_stack.h"
#include "hotspot/java_thread.h"
#include "hotspot/methods.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvm/virtual_threads.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "profilers/cpu_wait.h"
#include "profilers/peers.h"
#include "sampling/requests.h"

#include <string.h>

/* Before it, JVMTI stops all threads for each request. */
#define FIRST_RELEASE_WITH_HANDSHAKES 17

static bool has_run(const struct observation *observation)
{
    return jp_clock_nanos(thread_cpu_clock(observation->thread->tid)) != observation->cpu;
}

/* NULL if the thread is on a CPU or waiting for one. */
static const char *sleep_state(pid_t tid, jint state)
{
    if (state & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER)
        return "BLOCKED";
    if (state & (JVMTI_THREAD_STATE_SLEEPING | JVMTI_THREAD_STATE_IN_OBJECT_WAIT |
                 JVMTI_THREAD_STATE_PARKED))
        return state & JVMTI_THREAD_STATE_WAITING_WITH_TIMEOUT ? "TIMED_WAITING" : "WAITING";
    /* That leaves runnable threads, and carriers, which "wait" while they run a virtual thread. */
    return thread_kernel_state(tid) == 'R' ? NULL : "IO_WAIT";
}

/* For a thread whose object the collector is moving. Whether a wait has a timeout stays unknown. */
static jint status_by_frame(uintptr_t java_thread, struct frame innermost)
{
    static const struct {
        const char *class;
        const char *name;
        jint status;
    } waits[] = {
        {"jdk/internal/misc/Unsafe", "park", JVMTI_THREAD_STATE_PARKED},
        {"sun/misc/Unsafe", "park", JVMTI_THREAD_STATE_PARKED},
        {"java/lang/Object", "wait", JVMTI_THREAD_STATE_IN_OBJECT_WAIT},
        {"java/lang/Object", "wait0", JVMTI_THREAD_STATE_IN_OBJECT_WAIT},
        {"java/lang/Thread", "sleep", JVMTI_THREAD_STATE_SLEEPING},
        {"java/lang/Thread", "sleep0", JVMTI_THREAD_STATE_SLEEPING},
        {"java/lang/Thread", "sleepNanos0", JVMTI_THREAD_STATE_SLEEPING},
    };
    if (java_thread_waits_for_monitor(java_thread))
        return JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER;
    for (size_t i = 0; innermost.type == FRAME_JAVA && i < JP_COUNT(waits); i++)
        if (method_is(innermost.id, waits[i].class, waits[i].name))
            return waits[i].status == JVMTI_THREAD_STATE_SLEEPING
                       ? waits[i].status | JVMTI_THREAD_STATE_WAITING_WITH_TIMEOUT
                       : waits[i].status;
    return JVMTI_JAVA_LANG_THREAD_STATE_RUNNABLE;
}

/* The JVM's own threads wait for work inside it, and must not be mistaken for stopped ones. */
static bool can_be_stopped(struct frame innermost)
{
    return innermost.type == FRAME_JAVA &&
           !method_is(innermost.id, "java/lang/ref/Reference", "waitForReferencePendingList") &&
           !method_is(innermost.id, "java/lang/VirtualThread", "takeVirtualThreadListToUnblock");
}

static void read_by_anchor(struct observation *observation, uint32_t depth)
{
    /* The first is for [gc_pause], and the last for [truncated]. */
    static struct frame frames[1 + STACK_MAX_DEPTH + 1];
    JNIEnv *its_jni = observation->thread->jni;
    const uintptr_t java_thread = java_thread_of(its_jni);
    if (!its_jni || java_thread_in_java(java_thread))
        return;

    const bool was_in_pause = heap_in_pause();
    struct stack stack = {frames + 1, 0};
    const bool is_whole = walker_walk_anchor(its_jni, false, &stack, depth + 1);
    const jint in_heap = java_thread_status(java_thread);
    const jint status = in_heap ? in_heap : status_by_frame(java_thread, stack.frames[0]);
    const bool is_held =
        java_thread_is_held(java_thread, status) && can_be_stopped(stack.frames[0]);
    const bool is_stopped = is_held && was_in_pause;
    const char *state = is_stopped ? "RUNNABLE" : sleep_state(observation->thread->tid, status);
    if (is_held && state && !strcmp(state, "IO_WAIT")) /* As at a safepoint for a thread dump. */
        state = "RUNNABLE";
    if ((!state && !requests_seen) || observation->thread->jni != its_jni || has_run(observation))
        return;

    if (is_stopped || !state)
        stack = stack_with_leaf(stack, is_stopped ? "[gc_pause]" : CPU_WAIT);
    stack_truncate(&stack, depth);
    observation->state = state;
    observation->stack = java_stack_copy(stack);
    observation->is_held = is_held;
    observation->is_stopped = is_stopped;
    observation->is_provisional = was_in_pause || heap_in_pause() || !in_heap || !is_whole;
}

static const char *state_beside_stack(pid_t tid, jint state)
{
    const char *asleep = sleep_state(tid, state);
    return asleep ? asleep : "RUNNABLE";
}

/*
 * A carrier "waits" whatever its virtual thread does, and its stack ends where that thread's
 * begins. Takes the state and stack from the virtual thread, and tells whether there was one.
 */
static bool ask_for_pinned(JNIEnv *jni, struct observation *observation, jthread carrier,
                           jint state, uint32_t depth)
{
    const bool carries =
        (state & JVMTI_THREAD_STATE_WAITING) && !strcmp(observation->state, "IO_WAIT");
    jthread pinned = carries ? virtual_thread_on(carrier) : NULL;
    if (!pinned)
        return false;
    (*jvm_env())->GetThreadState(jvm_env(), pinned, &state);
    observation->state = state_beside_stack(observation->thread->tid, state);
    observation->stack = java_stack_read(pinned, depth);
    (*jni)->DeleteLocalRef(jni, pinned);
    return true;
}

/* Returns the borrowed Thread object if its stack is still to be read. */
static jthread ask_for_state(JNIEnv *jni, struct observation *observation, uint32_t depth)
{
    jthread java = thread_borrow(observation->thread);
    if (!java)
        return NULL;
    jint state = 0;
    (*jvm_env())->GetThreadState(jvm_env(), java, &state);
    observation->state = has_run(observation) ? NULL : sleep_state(observation->thread->tid, state);
    if (observation->state && !ask_for_pinned(jni, observation, java, state, depth))
        return java;
    thread_return(jni, observation->thread, java);
    return NULL;
}

static void read_by_jvmti(JNIEnv *jni, struct observation *observations, size_t count,
                          uint32_t depth)
{
    jthread java[OBSERVATIONS_MAX];
    struct observation *asleep[OBSERVATIONS_MAX];
    jint sleepers = 0;
    for (size_t i = 0; i < count; i++)
        if ((java[sleepers] = ask_for_state(jni, &observations[i], depth)))
            asleep[sleepers++] = &observations[i];

    jvmtiEnv *env = jvm_env();
    jvmtiStackInfo *stacks = NULL;
    if (sleepers > 0 && jvm_version() < FIRST_RELEASE_WITH_HANDSHAKES &&
        (*env)->GetThreadListStackTraces(env, sleepers, java, (jint)depth + 1, &stacks))
        stacks = NULL;
    for (jint i = 0; i < sleepers; i++) {
        struct observation *observation = asleep[i];
        if (stacks) /* The safepoint may have been long in coming, and the thread have moved on. */
            observation->state = state_beside_stack(observation->thread->tid, stacks[i].state);
        observation->stack =
            stacks ? java_stack_from(stacks[i].frame_buffer, stacks[i].frame_count, depth)
                   : java_stack_read(java[i], depth);
        thread_return(jni, observation->thread, java[i]);
    }
    jvm_free(stacks);
}

size_t sleepers_batch_size(void)
{
    return walker.uses_tables || jvm_version() >= FIRST_RELEASE_WITH_HANDSHAKES ? 1
                                                                                : OBSERVATIONS_MAX;
}

static void read_peer(struct observation *observation)
{
    if (!observation->state || strcmp(observation->state, "IO_WAIT") != 0 ||
        !observation->stack.depth ||
        !peer_of_sleeper(observation->thread, observation->stack.frames[0], observation->peer) ||
        has_run(observation))
        observation->peer[0] = '\0';
}

void sleepers_read(JNIEnv *jni, struct observation *observations, size_t count, uint32_t depth)
{
    const bool by_anchor = walker.uses_tables;
    if (!by_anchor)
        read_by_jvmti(jni, observations, count, depth);
    for (size_t i = 0; i < count; i++) {
        if (by_anchor)
            read_by_anchor(&observations[i], depth);
        read_peer(&observations[i]);
    }
}

uintptr_t sleeper_place(const struct thread *thread)
{
    JNIEnv *its_jni = thread->jni;
    return its_jni && walker.uses_tables ? java_thread_anchor(java_thread_of(its_jni)).sp : 0;
}

bool sleepers_in_pause(void)
{
    return walker.uses_tables && heap_in_pause();
}

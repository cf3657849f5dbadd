/* A walk goes from the interrupted code outwards: native frames first, then the Java frames. */
#include "hotspot/walker.h"

#include "hotspot/agct.h"
#include "hotspot/java_frames.h"
#include "hotspot/java_thread.h"
#include "stacks/native/native.h"

#define NATIVE_FRAMES_MAX 256
/* Native code, the call stub, and the native code that has called that. */
#define NATIVE_RUNS_MAX 2

/*
 * The stack that a walk may need. That includes the frame of the signal that a guarded read can
 * raise, up to 12 KiB. AsyncGetCallTrace holds several maps of all registers.
 */
#define NATIVE_WALK_BYTES ((size_t)20 << 10)
#define JAVA_WALK_BYTES ((size_t)32 << 10)
/* More than the guard zones that the JVM can put at the end of a stack, and the walk. */
#define AMPLE_STACK_BYTES ((size_t)256 << 10)

struct walker walker;

static uintptr_t java_thread_or_none(JNIEnv *jni)
{
    return jni && walker.uses_tables ? java_thread_of(jni) : 0;
}

/* The calling thread's JavaThread is there, so no guard is needed, nor the room for one. */
static struct stack_bounds own_stack(uintptr_t java_thread)
{
    const struct stack_bounds all =
        java_thread ? java_thread_own_stack(java_thread) : (struct stack_bounds){0};
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return here >= all.low && here < all.high ? all : (struct stack_bounds){0};
}

static bool has_room(JNIEnv *jni, const stack_t *alternate)
{
    const struct stack_bounds stack = own_stack(java_thread_or_none(jni));
    if (stack.high && (uintptr_t)__builtin_frame_address(0) - stack.low >= AMPLE_STACK_BYTES)
        return true;
    return memory_has_stack_room(alternate, jni ? JAVA_WALK_BYTES : NATIVE_WALK_BYTES);
}

bool walker_has_room(const struct thread *thread, const ucontext_t *context)
{
    return has_room(thread->jni, &context->uc_stack);
}

/* All between this frame and the stack's base is mapped. Empty on any other stack. */
static struct stack_bounds own_stack_above(uintptr_t java_thread)
{
    struct stack_bounds stack = own_stack(java_thread);
    if (stack.high)
        stack.low = (uintptr_t)__builtin_frame_address(0);
    return stack;
}

/* Returns NATIVE_STEPPED on reaching generated code, or what may be such code. */
static enum native_step walk_native(struct java_walk *walk)
{
    for (int i = 0; i < NATIVE_FRAMES_MAX; i++) {
        if (code_cache_contains(walk->at.pc))
            return NATIVE_STEPPED;
        if (!native_contains(walk->at.pc))
            return code_cache.ready ? NATIVE_LOST : NATIVE_STEPPED;
        java_walk_append(walk, native_frame(&walk->at));
        const enum native_step step = native_step(&walk->at, walk->bounds);
        if (step != NATIVE_STEPPED)
            return step;
    }
    return NATIVE_LOST;
}

static const char *marker_of(enum walk_state end)
{
    return end == WALK_WHOLE ? NULL : end == WALK_FROZEN ? "[frozen]" : "[unknown_java]";
}

/* The anchor may be set a few instructions before the call that completes it. */
static enum walk_state walk_generated(struct java_walk *walk, const ucontext_t *context)
{
    if (!java_thread_anchor(walk->thread).sp)
        return java_walk_from_top(walk, context);
    const struct java_walk start = *walk;
    if (walk->at.interrupted && java_thread_in_java(walk->thread)) {
        const enum walk_state state = java_walk_from_top(walk, context);
        if (state != WALK_BROKEN)
            return state;
        *walk = start;
    }
    if (walk->at.interrupted && code_cache_find(walk->at.pc).kind == BLOB_STUB)
        java_walk_append(walk, (struct frame){.type = FRAME_STUB, .id = walk->at.pc});
    return java_walk_from_anchor(walk);
}

/* Returns NULL, or the marker that stands for the rest of the stack. */
static const char *walk_by_tables(struct java_walk *walk, const ucontext_t *context)
{
    enum walk_state state = WALK_IN_NATIVE;
    for (int i = 0; i < NATIVE_RUNS_MAX && state == WALK_IN_NATIVE; i++) {
        const enum native_step end = walk_native(walk);
        if (end == NATIVE_STEPPED)
            state = walk_generated(walk, context);
        else if (java_thread_anchor(walk->thread).sp)
            state = java_walk_from_anchor(walk);
        else if (end == NATIVE_OUTERMOST)
            state = WALK_WHOLE;
        else
            return java_thread_in_java(walk->thread) ? "[unknown_java]" : "[unknown_native]";
    }
    return marker_of(state);
}

/*
 * AsyncGetCallTrace has crashed when it was started in native code or in the call stub. It is given
 * the registers only where they are in other code, and else has to go by the anchor.
 */
static const char *walk_without_tables(struct java_walk *walk, JNIEnv *jni)
{
    const enum native_step end = walk_native(walk);
    if (end == NATIVE_OUTERMOST)
        return NULL;
    if (!jni)
        return end == NATIVE_STEPPED && code_cache.ready ? "[unknown_java]" : "[unknown_native]";
    const bool may_start =
        end == NATIVE_STEPPED && code_cache.call_stub_end && !code_cache_in_call_stub(walk->at.pc);
    return agct_walk(jni, may_start ? walk->at : (struct registers){0}, &walk->stack,
                     walk->capacity);
}

static void finish(struct java_walk *walk, const char *marker, struct stack *stack)
{
    atomic_fetch_add_explicit(&walker.walks, 1, memory_order_relaxed);
    if (marker) {
        atomic_fetch_add_explicit(&walker.broken_walks, 1, memory_order_relaxed);
        java_walk_append(walk, frame_marker(marker));
    }
    *stack = walk->stack;
}

void walker_walk(struct thread *thread, const ucontext_t *context, struct stack *stack,
                 uint32_t capacity)
{
    JNIEnv *jni = thread->jni;
    struct java_walk walk = {.thread = java_thread_or_none(jni),
                             .at = registers_of(context),
                             .stack = *stack,
                             .capacity = capacity};
    memory_guard_check(true);
    walk.bounds = own_stack_above(walk.thread);
    if (walk.at.sp < walk.bounds.low || walk.at.sp >= walk.bounds.high)
        walk.bounds = native_stack_bounds(walk.at.sp);
    finish(&walk, walk.thread ? walk_by_tables(&walk, context) : walk_without_tables(&walk, jni),
           stack);
}

void walker_walk_stopped(JNIEnv *its_jni, const ucontext_t *context, struct stack *stack,
                         uint32_t capacity)
{
    struct java_walk walk = {.thread = java_thread_or_none(its_jni),
                             .at = registers_of(context),
                             .stack = *stack,
                             .capacity = capacity};
    if (walk.thread)
        walk.bounds = java_thread_stack(walk.thread);
    if (walk.at.sp < walk.bounds.low || walk.at.sp >= walk.bounds.high)
        walk.bounds = native_stack_bounds(walk.at.sp);
    walk.bounds.may_vanish = true;
    finish(&walk, walk.thread ? walk_by_tables(&walk, context) : walk_without_tables(&walk, NULL),
           stack);
}

/* The JVM's guard zones lie within a stack, but they cannot be read, so has_room() finds them. */
bool walker_walk_call(struct thread *thread, struct registers at, struct stack *stack,
                      uint32_t capacity)
{
    JNIEnv *jni = thread ? thread->jni : NULL;
    struct java_walk walk = {
        .thread = java_thread_or_none(jni), .at = at, .stack = *stack, .capacity = capacity};
    walk.bounds = own_stack_above(walk.thread);
    if (!walk.bounds.high && !native_stack_is_own(walk.bounds = native_stack_bounds(at.sp)))
        return false;
    if (!has_room(jni, &(stack_t){0}))
        return false;
    memory_guard_check(false);
    finish(&walk, walk.thread ? walk_by_tables(&walk, NULL) : walk_without_tables(&walk, jni),
           stack);
    return true;
}

bool walker_walk_anchor(JNIEnv *its_jni, bool is_own, struct stack *stack, uint32_t capacity)
{
    struct java_walk walk = {
        .thread = java_thread_of(its_jni), .stack = *stack, .capacity = capacity};
    if (is_own)
        walk.bounds = own_stack_above(walk.thread);
    if (!walk.bounds.high)
        walk.bounds = java_thread_stack(walk.thread);
    const char *marker = marker_of(java_walk_from_anchor(&walk));
    finish(&walk, marker, stack);
    if (stack->depth == 0)
        stack->frames[stack->depth++] = frame_marker("[no_java_frames]");
    return !marker;
}

/*
 * A walk goes from the interrupted code outwards: native frames, then a stub or a half-built
 * frame, then the Java frames. AsyncGetCallTrace is only ever started on a whole Java frame, from
 * a copy of the registers; nothing of the JVM's is written.
 */
#include "stacks/walker.h"

#include "stacks/call_trace.h"
#include "stacks/generated_frames.h"
#include "stacks/native/native.h"
#include "stacks/runtime_calls.h"
#include "stacks/stale_positions.h"

#include <string.h>

#define NATIVE_FRAMES_MAX 256
#define NESTED_STUBS_MAX 2
#define CALLERS_CHECKED 3

call_trace_function *_Atomic async_get_call_trace;

struct walk {
    JNIEnv *jni;
    const ucontext_t *context;
    struct registers at;
    struct stack_bounds bounds;
    struct stack *stack;
    uint32_t capacity;
};

static void append(struct walk *walk, struct frame frame)
{
    if (walk->stack->depth < walk->capacity)
        walk->stack->frames[walk->stack->depth++] = frame;
}

static void append_method(struct walk *walk, const struct blob *method)
{
    append(walk, (struct frame){0, FRAME_JAVA, (uintptr_t)code_cache_method(method)});
}

/* Returns NATIVE_STEPPED on reaching generated code. */
static enum native_step walk_native(struct walk *walk)
{
    for (int i = 0; i < NATIVE_FRAMES_MAX; i++) {
        if (code_cache_contains(walk->at.pc))
            return NATIVE_STEPPED;
        if (!native_contains(walk->at.pc))
            break;
        append(walk, native_frame(&walk->at));
        const enum native_step step = native_step(&walk->at, walk->bounds);
        if (step != NATIVE_STEPPED)
            return step;
    }
    return NATIVE_LOST;
}

/* The JVM prefers the frame that it noted when the thread left Java. Zeroes ask for that alone. */
static jint walk_java_from(struct walk *walk, struct registers from)
{
    struct stack *stack = walk->stack;
    if (stack->depth == walk->capacity)
        return 1;
    ucontext_t context;
    memset(&context, 0, sizeof(context));
    registers_store(from, &context);
    struct call_trace trace = {.jni = walk->jni, .frames = stack->frames + stack->depth};
    async_get_call_trace(&trace, (jint)(walk->capacity - stack->depth), &context);
    for (jint i = 0; i < trace.count; i++)
        stack->frames[stack->depth++].type = FRAME_JAVA;
    return trace.count;
}

/*
 * Compiled code sometimes pushes registers, as around a collector's barrier. The frame then seems
 * to end elsewhere, and what lies there must not be taken for its callers.
 */
static bool leads_to_callers(struct registers at, struct stack_bounds bounds)
{
    for (int i = 0; i <= CALLERS_CHECKED; i++) {
        const struct blob blob = code_cache_find(at.pc);
        if (blob.kind == BLOB_INTERPRETER)
            return interpreter_frame_fits(&at, bounds);
        if (blob.kind != BLOB_METHOD)
            return i > 0 && blob.kind == BLOB_STUB; /* Where Java or a continuation was entered. */
        if (!method_frame_pop(&blob, &at, bounds))
            return false;
    }
    return true;
}

/* Steps over what AsyncGetCallTrace cannot start from. */
static bool reach_whole_frame(struct walk *walk)
{
    struct blob blob = code_cache_find(walk->at.pc);
    for (int i = 0; i < NESTED_STUBS_MAX && blob.kind >= BLOB_DISPATCH; i++) {
        append(walk, (struct frame){.type = FRAME_STUB, .id = walk->at.pc});
        if (!stub_frame_pop(&blob, &walk->at, walk->bounds))
            return false;
        blob = code_cache_find(walk->at.pc);
    }
    if (blob.kind == BLOB_INTERPRETER && walk->at.interrupted)
        interpreter_entry_pop(&walk->at, walk->bounds, walk->context);
    if (blob.kind != BLOB_METHOD || !walk->at.interrupted)
        return leads_to_callers(walk->at, walk->bounds);

    const enum frame_shape shape = method_frame_shape(&blob, &walk->at, walk->bounds);
    const bool sound = shape != FRAME_UNKNOWN && leads_to_callers(walk->at, walk->bounds);
    if (shape == FRAME_PARTIAL || !sound)
        append_method(walk, &blob);
    return sound;
}

static jint walk_generated(struct walk *walk)
{
    if (!reach_whole_frame(walk))
        return walk_java_from(walk, (struct registers){0});
    /* The JVM takes `pc` for the next instruction, so a return address must point into the call. */
    struct registers from = walk->at;
    from.pc = stale_position_skip(from.pc - !from.interrupted);
    return walk_java_from(walk, from);
}

static jint walk_java(struct walk *walk, bool reached_generated)
{
    if (reached_generated && walk->at.interrupted)
        return walk_generated(walk);
    const jint count = walk_java_from(walk, (struct registers){0});
    if ((count == CALL_TRACE_UNKNOWN_NOT_JAVA || count == CALL_TRACE_UNWALKABLE_NOT_JAVA) &&
        runtime_call_walk(walk->jni, walk->bounds, walk->stack, walk->capacity))
        return 1;
    return count == CALL_TRACE_UNKNOWN_JAVA && reached_generated ? walk_generated(walk) : count;
}

static const char *failure_marker(jint failure)
{
    switch (failure) {
    case CALL_TRACE_GC_ACTIVE:
        return "[gc_active]";
    case CALL_TRACE_DEOPTIMIZING:
        return "[deoptimizing]";
    default:
        return "[unknown_java]";
    }
}

void walker_walk(struct thread *thread, const ucontext_t *context, struct stack *stack,
                 uint32_t capacity)
{
    struct walk walk = {.jni = thread->jni,
                        .context = context,
                        .at = registers_of(context),
                        .stack = stack,
                        .capacity = capacity};
    walk.bounds = native_stack_bounds(thread, walk.at.sp);
    const enum native_step end = walk_native(&walk);
    if (end == NATIVE_OUTERMOST)
        return;

    jint count = walk.jni || end == NATIVE_STEPPED ? CALL_TRACE_UNKNOWN_JAVA : 0;
    if (walk.jni && async_get_call_trace)
        count = walk_java(&walk, end == NATIVE_STEPPED);
    if (count == CALL_TRACE_NO_JAVA_FRAMES || count == CALL_TRACE_THREAD_EXIT)
        append(&walk, frame_marker("[unknown_native]"));
    else if (count < 0)
        append(&walk, frame_marker(failure_marker(count)));
}

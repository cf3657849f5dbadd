/* Compares the walker with the JVM's own two, frame for frame. */
#include "check.h"

#include "hotspot/agct.h"
#include "hotspot/java_frames.h"
#include "hotspot/java_thread.h"
#include "hotspot/layout.h"
#include "hotspot/method_names.h"
#include "hotspot/methods.h"
#include "hotspot/stack_chunks.h"
#include "hotspot/stale_positions.h"
#include "hotspot/stub_names.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvm/sampled_allocs.h"
#include "jvmpulse/util.h"
#include "stacks/native/native.h"

#include <stdio.h>
#include <string.h>

#define EXAMPLES_MAX 256
#define INLINED_MAX 64
#define FRAMES_SHOWN 5
#define SAMPLED_BYTES (256 << 10)

struct pair {
    uintptr_t pc; /* Where a signal came. */
    struct stack ours;
    struct stack theirs;
    struct frame our_frames[CHECK_DEPTH];
    struct frame their_frames[CHECK_DEPTH];
};

static struct {
    _Atomic uint64_t walks, broken, stacks, frames, different, corrected, cut_short, names,
        virtual_stacks;
} counts;

static struct example {
    const char *what;
    struct pair pair;
} examples[EXAMPLES_MAX];
static _Atomic uint32_t example_count;

static void open_pair(struct pair *pair)
{
    pair->ours = (struct stack){pair->our_frames, 0};
    pair->theirs = (struct stack){pair->their_frames, 0};
}

static void keep_example(const char *what, const struct pair *pair)
{
    const uint32_t index = example_count++;
    if (index < EXAMPLES_MAX)
        examples[index] = (struct example){what, *pair};
}

static bool is_java(struct frame frame)
{
    return frame.type == FRAME_JAVA || frame.type == FRAME_METHOD_ID;
}

static struct stack java_part(struct stack stack)
{
    while (stack.depth > 0 && !is_java(*stack.frames))
        stack = (struct stack){stack.frames + 1, stack.depth - 1};
    return stack;
}

/* A jmethodID leads to the newest version of a redefined method, and an obsolete one may have none.
 */
static bool same_frame(struct frame ours, struct frame theirs)
{
    struct method_view our;
    struct method_view their;
    if (ours.type != FRAME_JAVA || (theirs.id && JP_MAX(ours.bci, 0) != JP_MAX(theirs.bci, 0)))
        return false;
    return ours.id == theirs.id || !theirs.id ||
           (method_view_of_key(ours.id, &our) && method_view_of_key(theirs.id, &their) &&
            our.class_symbol == their.class_symbol && our.name_symbol == their.name_symbol);
}

static bool same_stack(struct stack ours, struct stack theirs)
{
    bool same = ours.depth == theirs.depth;
    for (uint32_t i = 0; same && i < ours.depth; i++)
        same = same_frame(ours.frames[i], theirs.frames[i]);
    return same;
}

static void count_comparison(const struct pair *pair, bool same)
{
    counts.stacks++;
    counts.frames += pair->theirs.depth;
    counts.different += !same;
    if (!same)
        keep_example("different", pair);
}

static void print_stack(JNIEnv *jni, const char *whose, const struct frame *frames, uint32_t depth)
{
    printf("  %s (%u):", whose, depth);
    for (uint32_t i = 0; i < depth;
         i = i == FRAMES_SHOWN && depth > 2 * FRAMES_SHOWN ? depth - FRAMES_SHOWN : i + 1) {
        uint32_t line;
        enum jp_frame_type type;
        native_names_begin();
        if (is_java(frames[i]))
            printf(" %s@%d", method_name(jni, frames[i], &line), frames[i].bci);
        else if (frames[i].type == FRAME_STUB)
            printf(" %s", stub_name(frames[i].id));
        else if (frames[i].type == FRAME_NATIVE)
            printf(" %s", (native_names_want(frames[i]), native_name(frames[i], &type)));
        else
            printf(" %s", (const char *)frames[i].id);
    }
    printf("\n");
}

static void report(JNIEnv *jni)
{
    native_names_limit(1 << 20);
    for (uint32_t i = 0; i < JP_MIN(example_count, EXAMPLES_MAX); i++) {
        const struct pair *pair = &examples[i].pair;
        const struct blob blob = code_cache_find(pair->pc);
        printf("%s at %s+%#lx:\n", examples[i].what, blob.name ? blob.name : "0",
               pair->pc - blob.code.begin);
        print_stack(jni, "ours", pair->our_frames, pair->ours.depth);
        print_stack(jni, "theirs", pair->their_frames, pair->theirs.depth);
    }
    printf("walks=%lu\nbroken=%lu\nstacks=%lu\nframes=%lu\ndifferent=%lu\ncorrected=%lu\n"
           "cutShort=%lu\nnames=%lu\nvirtualStacks=%lu\n",
           counts.walks, counts.broken, counts.stacks, counts.frames, counts.different,
           counts.corrected, counts.cut_short, counts.names, counts.virtual_stacks);
}

static uint64_t progress(void)
{
    return counts.stacks;
}

/* AsyncGetCallTrace. */

static void start_agct(JNIEnv *jni)
{
    if (!agct_start(jni))
        abort();
}

/* The frames of the innermost compiled or interpreted frame; 0 unless it is whole and unmoved. */
static uint32_t whole_top_frames(const struct thread *thread, const ucontext_t *context)
{
    const struct registers at = registers_of(context);
    const struct blob blob = code_cache_find(at.pc);
    const struct top_frame top = {blob.code, at, java_thread_stack(java_thread_of(thread->jni)),
                                  context};
    struct callers callers = {.count = 0};
    struct position position;
    if (blob.kind == BLOB_INTERPRETER)
        return interpreter_callers(&top, code_cache_entry_link(at.pc), vm.release, &callers);
    if (blob.kind != BLOB_METHOD || !compiled_frame_callers(&top, &callers) ||
        !code_cache_contains(callers.at[0].pc) || !position_of_instruction(&blob, at.pc, &position))
        return 0;
    struct java_walk trial = {
        .thread = java_thread_of(thread->jni), .at = callers.at[0], .bounds = top.bounds};
    if (java_walk_step(&trial) == WALK_BROKEN)
        return 0;
    uint32_t frames = 1;
    while (position_of_scope(&blob, position.caller, &position))
        frames++;
    return frames;
}

static uint32_t anchor_top_frames(const struct thread *thread)
{
    struct frame frames[INLINED_MAX];
    const uintptr_t java_thread = java_thread_of(thread->jni);
    struct java_walk walk = {java_thread,
                             java_thread_anchor(java_thread),
                             java_thread_stack(java_thread),
                             {frames, 0},
                             INLINED_MAX,
                             true,
                             false,
                             0};
    if (!walk.at.pc)
        anchor_return_address(&walk.at, walk.bounds);
    while (walk.stack.depth == 0 && java_walk_step(&walk) == WALK_GOES_ON)
        continue;
    return walk.stack.depth;
}

static struct stack outer_part(struct stack stack, uint32_t skipped)
{
    return (struct stack){stack.frames + skipped, stack.depth - skipped};
}

/* It stops without a word at a frame that it does not trust, as above an exception's constructor.
 */
static bool begins_with(struct stack ours, struct stack theirs)
{
    ours.depth = JP_MIN(ours.depth, theirs.depth);
    return same_stack(ours, theirs);
}

/*
 * Within the innermost compiled or interpreted frame the two differ on purpose. The walker skips
 * stale positions, takes the interpreter's bytecode from its register, and under a call into the
 * JVM gives that call, as JVMTI does. The frame's own method and all its callers must be the same.
 */
static bool same_callers(struct stack ours, struct stack theirs, uint32_t top_frames)
{
    if (top_frames == 0 || ours.depth < top_frames)
        return false;
    ours = outer_part(ours, top_frames - 1);
    for (uint32_t inlined = 0; inlined < JP_MIN(theirs.depth, INLINED_MAX); inlined++) {
        struct frame owner = theirs.frames[inlined];
        owner.bci = ours.frames[0].bci;
        if (same_frame(ours.frames[0], owner) &&
            begins_with(outer_part(ours, 1), outer_part(theirs, inlined + 1)))
            return true;
    }
    return false;
}

/* It skips a virtual thread's frozen frames, and goes on with those of the carrier. */
static struct stack without_carrier(struct stack stack)
{
    for (uint32_t i = 0; i < stack.depth; i++)
        if (method_is(stack.frames[i].id, "jdk/internal/vm/Continuation", "enterSpecial"))
            stack.depth = i;
    return stack;
}

/* It answers wrongly, or crashes, when it is started on anything but a whole frame or the anchor.
 */
static void compare_with_agct(struct thread *thread, const ucontext_t *context)
{
    static struct pair pair;
    open_pair(&pair);
    pair.pc = registers_of(context).pc;
    const uint64_t broken_before = walker.broken_walks;
    walker_walk(thread, context, &pair.ours, CHECK_DEPTH);
    counts.walks++;
    const bool is_broken = walker.broken_walks != broken_before;
    counts.broken += is_broken;

    const bool has_anchor = java_thread_anchor(java_thread_of(thread->jni)).sp;
    const uint32_t top_frames =
        has_anchor ? anchor_top_frames(thread) : whole_top_frames(thread, context);
    const bool may_ask =
        has_anchor ? !java_thread_in_java(java_thread_of(thread->jni)) : top_frames;
    const struct registers from = has_anchor ? (struct registers){0} : registers_of(context);
    if (is_broken)
        keep_example("broken", &pair);
    if (!may_ask || agct_walk(thread->jni, from, &pair.theirs, CHECK_DEPTH))
        return;
    if (pair.ours.depth == CHECK_DEPTH || pair.theirs.depth == CHECK_DEPTH)
        return;
    const struct stack ours = java_part(pair.ours);
    pair.theirs = without_carrier(pair.theirs);
    const bool same = begins_with(ours, pair.theirs);
    const bool corrected = !same && same_callers(ours, pair.theirs, top_frames);
    counts.cut_short += same && ours.depth > pair.theirs.depth;
    counts.corrected += corrected;
    count_comparison(&pair, same || corrected);
}

const struct check agct_check = {"agct", start_agct, NULL, compare_with_agct, report, progress};

/* JVMTI. */

static bool ask_jvmti(jthread java, jvmtiFrameInfo given[CHECK_DEPTH], struct stack *stack)
{
    jint count = 0;
    if ((*jvm_env())->GetStackTrace(jvm_env(), java, 0, CHECK_DEPTH, given, &count))
        return false;
    for (stack->depth = 0; stack->depth < (uint32_t)count; stack->depth++)
        stack->frames[stack->depth] = method_frame_of_id((uintptr_t)given[stack->depth].method,
                                                         (int32_t)given[stack->depth].location);
    return count > 0;
}

static bool same_name_and_line(JNIEnv *jni, struct frame ours, jvmtiFrameInfo given)
{
    char name[2048];
    uint32_t our_line;
    uint32_t their_line;
    jboolean is_obsolete = true;
    (*jvm_env())->IsMethodObsolete(jvm_env(), given.method, &is_obsolete);
    const struct frame theirs = {(int32_t)given.location, FRAME_METHOD_ID, (uintptr_t)given.method};
    if (is_obsolete || method_frame_of_id(theirs.id, 0).id != ours.id)
        return true;
    counts.names++;
    ours.bci = theirs.bci;
    (void)snprintf(name, sizeof(name), "%s", method_name(jni, ours, &our_line));
    method_names_reset(INT64_MAX); /* The id's lines may be older than a redefinition. */
    return strcmp(name, method_name(jni, theirs, &their_line)) == 0 &&
           (our_line == their_line || method_frame_of_id(theirs.id, 0).id != ours.id);
}

/* A suspended thread stands at a safepoint poll, in the JVM or in native code. */
static void compare_suspended(JNIEnv *jni, struct thread *thread)
{
    static struct pair pair;
    static jvmtiFrameInfo given[CHECK_DEPTH];
    static uint32_t turn;
    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    /* JVMTI gives a carrier's own frames, and the walker those of its virtual thread. */
    jthread java =
        strncmp(name, "ForkJoinPool", strlen("ForkJoinPool")) ? thread_borrow(thread) : NULL;
    if (!java)
        return;
    jvmtiEnv *env = jvm_env();
    JNIEnv *its_jni = thread->jni;
    open_pair(&pair);
    if (its_jni && !(*env)->SuspendThread(env, java)) {
        if (ask_jvmti(java, given, &pair.theirs) && thread->jni == its_jni) {
            counts.walks++;
            counts.broken += !walker_walk_anchor(its_jni, false, &pair.ours, CHECK_DEPTH);
            const uint32_t named = turn++ % pair.theirs.depth;
            bool same = false;
            /* A redefinition can outdate JVMTI's answer. Our walk is not repeated. */
            for (int asks = 0; asks < 2 && !same; asks++)
                same = (asks == 0 || ask_jvmti(java, given, &pair.theirs)) &&
                       same_stack(pair.ours, pair.theirs) &&
                       same_name_and_line(jni, pair.ours.frames[named], given[named]);
            count_comparison(&pair, same);
        }
        (*env)->ResumeThread(env, java);
    }
    thread_return(jni, thread, java);
}

/* This also reaches virtual threads, with their frozen frames. */
static void JNICALL compare_own(jvmtiEnv *env, JNIEnv *jni, jthread java, jobject object,
                                jclass class, jlong size)
{
    JP_AUTO_FREE struct pair *pair = malloc(sizeof(*pair));
    JP_AUTO_FREE jvmtiFrameInfo *given = malloc(CHECK_DEPTH * sizeof(*given));
    open_pair(pair);
    counts.walks++;
    if (!walker_walk_anchor(jni, true, &pair->ours, CHECK_DEPTH)) {
        counts.broken++;
        keep_example("broken", pair);
        stack_chunks_prepare(); /* As the agent does after such a walk. */
    } else if (ask_jvmti(jvm_calling_thread(), given, &pair->theirs)) {
        const uintptr_t root = pair->ours.frames[pair->ours.depth - 1].id;
        counts.virtual_stacks += method_is(root, "jdk/internal/vm/Continuation", "enter");
        count_comparison(pair, same_stack(pair->ours, pair->theirs));
    }
}

static void start_jvmti(JNIEnv *jni)
{
    jvmtiEnv *env = jvm_env();
    if ((*env)->AddCapabilities(env, &(jvmtiCapabilities){.can_suspend = 1}))
        abort();
    if (jvm_version() < 11)
        return;
    const jvmtiCapabilities sampling = {.can_generate_sampled_object_alloc_events = 1};
    if (!jvm_listen_shared(&sampling, &(jvmtiEventCallbacks){.SampledObjectAlloc = compare_own}) ||
        (*env)->SetHeapSamplingInterval(env, SAMPLED_BYTES) || !sampled_allocs_enable(env, true))
        abort();
}

const struct check jvmti_check = {"jvmti", start_jvmti, compare_suspended, NULL, report, progress};

static uint64_t virtual_progress(void)
{
    return counts.virtual_stacks;
}

const struct check virtual_check = {"virtual", start_jvmti, compare_suspended,
                                    NULL,      report,      virtual_progress};

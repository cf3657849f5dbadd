/* Walks from registers that are wrong in many ways, and reads threads that do not hold still. */
#include "check.h"

#include "hotspot/java_frames.h"
#include "hotspot/java_thread.h"
#include "hotspot/layout.h"
#include "hotspot/method_names.h"
#include "hotspot/walker.h"
#include "jvmpulse/util.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WALKS_PER_SIGNAL 100
#define DEPTH 64
#define WORD sizeof(uintptr_t)
#define STACK_WORDS 512
#define FORMER_THREADS 64

static uintptr_t forbidden; /* Reading it raises SIGSEGV. */
static uintptr_t cut_off;   /* Reading it raises SIGBUS. */
static _Atomic uint64_t corrupted_walks, java_frames, racing_walks, failed_reads;
static _Atomic uintptr_t key_to_name;

static uint64_t draw(void)
{
    static _Atomic uint64_t state;
    uint64_t value = atomic_fetch_add(&state, UINT64_C(0x9e3779b97f4a7c15));
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static void start(JNIEnv *jni)
{
    const int empty = memfd_create("empty", MFD_CLOEXEC);
    forbidden = (uintptr_t)mmap(NULL, MEMORY_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cut_off = (uintptr_t)mmap(NULL, MEMORY_PAGE, PROT_READ, MAP_SHARED, empty, 0);
    close(empty);
}

static uintptr_t anywhere_in(uintptr_t begin, uintptr_t end)
{
    return begin + draw() % JP_MAX(end - begin, 1);
}

static uintptr_t anywhere_in_code(void)
{
    if (draw() % 4 == 0)
        return anywhere_in(code_cache.interpreter.begin, code_cache.interpreter.end);
    const uintptr_t heap = code_cache.heaps[draw() % CODE_HEAPS_MAX];
    const uintptr_t space = (heap ? heap : code_cache.heaps[0]) + vm.heap_memory.offset;
    return anywhere_in(vm_read(space, vm.space_low), vm_read(space, vm.space_high));
}

/* Values that are nearly right get further than noise does. */
static uintptr_t corrupt(uintptr_t value, uintptr_t sp, struct stack_bounds stack)
{
    switch (draw() % 12) {
    case 0:
        return draw();
    case 1:
        return value ^ UINT64_C(1) << draw() % 64;
    case 2:
        return value + draw() % 128 - 64;
    case 3:
    case 4:
        return value + WORD * (draw() % 64) - 8 * WORD;
    case 5:
    case 6:
        return memory_word(sp + WORD * (draw() % STACK_WORDS));
    case 7:
    case 8:
        return anywhere_in_code();
    case 9:
        return anywhere_in(stack.low, stack.high) & -WORD; /* With its guard zones. */
    case 10:
        return draw() % 2 ? forbidden : cut_off;
    default:
        return draw() % 2 ? 0 : -WORD;
    }
}

static void count_frames(struct stack stack)
{
    for (uint32_t i = 0; i < stack.depth; i++) {
        if (stack.frames[i].type == FRAME_JAVA) {
            java_frames++;
            key_to_name = stack.frames[i].id;
        }
    }
}

/* A copy of the stack, with its inner pointers moved along, and some words spoilt. */
static struct stack_bounds spoil_stack(struct registers *at, uintptr_t sp, struct stack_bounds real)
{
    static uintptr_t words[STACK_WORDS];
    const uintptr_t distance = (uintptr_t)words - sp;
    for (size_t i = 0; i < STACK_WORDS; i++) {
        const uintptr_t address = sp + i * WORD;
        words[i] = address < real.high ? *(const uintptr_t *)address : 0;
        words[i] += words[i] - sp < sizeof(words) ? distance : 0;
    }
    for (int i = 0; i < 32; i++) {
        uintptr_t *word = &words[draw() % STACK_WORDS];
        *word = corrupt(*word, sp, real);
    }
    at->sp += distance;
    at->fp += distance;
    return (struct stack_bounds){.low = (uintptr_t)words, .high = (uintptr_t)(words + STACK_WORDS)};
}

static void walk_corrupted(struct thread *thread, const ucontext_t *context)
{
    static struct frame frames[DEPTH];
    static ucontext_t wrong;
    const uintptr_t java_thread = java_thread_of(thread->jni);
    const struct stack_bounds stack = java_thread_stack(java_thread);
    const uintptr_t sp = registers_of(context).sp & -WORD;
    memory_guard_check(true);
    failed_reads += !memory_word(forbidden) + !memory_word(cut_off);

    for (int i = 0; i < WALKS_PER_SIGNAL; i++, corrupted_walks++) {
        wrong.uc_mcontext = context->uc_mcontext;
        for (size_t r = 0; r < JP_COUNT(wrong.uc_mcontext.gregs); r++)
            if (draw() % 3 == 0)
                wrong.uc_mcontext.gregs[r] = (greg_t)corrupt(wrong.uc_mcontext.gregs[r], sp, stack);
        struct registers at = registers_of(&wrong);
        uintptr_t *const essential[] = {&at.pc, &at.sp, &at.fp};
        uintptr_t *one = essential[draw() % JP_COUNT(essential)];
        *one = corrupt(*one, sp, stack);
        registers_store(at, &wrong);

        /* A thread that has an anchor would be walked from that, so half go past the choice. */
        struct java_walk walk = {java_thread, at, stack, {frames, 0}, DEPTH, false, false, 0};
        if (i % 8 == 1)
            walk.bounds = spoil_stack(&walk.at, sp, stack);
        if (i % 2)
            java_walk_from_top(&walk, &wrong);
        else
            walker_walk(thread, &wrong, &walk.stack, DEPTH);
        count_frames(walk.stack);
    }
}

/* Some of these threads are running, and some have ended and been freed. */
static void walk_racing(JNIEnv *jni, struct thread *thread)
{
    static struct frame frames[DEPTH];
    static JNIEnv *former[FORMER_THREADS];
    JNIEnv **slot = &former[draw() % FORMER_THREADS];
    JNIEnv *its_jni = thread->jni;
    if (its_jni && (!*slot || draw() % 64 == 0))
        *slot = its_jni;
    if (!*slot)
        return;
    struct stack stack = {frames, 0};
    walker_walk_anchor(*slot, false, &stack, DEPTH);
    java_thread_is_held(java_thread_of(*slot), java_thread_status(java_thread_of(*slot)));
    racing_walks++;
    uint32_t line;
    method_name(jni, (struct frame){(int32_t)(draw() % 64), FRAME_JAVA, key_to_name}, &line);
}

static void report(JNIEnv *jni)
{
    printf("corruptedWalks=%lu\njavaFrames=%lu\nracingWalks=%lu\nfailedReads=%lu\n",
           corrupted_walks, java_frames, racing_walks, failed_reads);
}

/* Walks alone could all be spent on a JVM that is still starting, and has no Java frames yet. */
static uint64_t progress(void)
{
    return JP_MIN(corrupted_walks, java_frames);
}

const struct check corruption_check = {"corruption",   start,  walk_racing,
                                       walk_corrupted, report, progress};

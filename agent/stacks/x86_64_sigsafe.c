/* Registers and the frames of HotSpot's generated code on x86-64. */
#include "stacks/generated_frames.h"

#include <string.h>

#define WORD sizeof(uintptr_t)
#define PUSH_RBP 0x55
#define POP_RBP 0x5d
#define RET 0xc3
#define CALL_RELATIVE 0xe8
#define PROLOGUE_MAX 96
#define STUB_FRAME_MAX 4096
/* Sender's sp, last sp, method, and at least five more words. */
#define INTERPRETER_FIXED_WORDS 8

struct registers registers_of(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    return (struct registers){saved[REG_RIP], saved[REG_RSP], saved[REG_RBP], true};
}

void registers_store(struct registers registers, ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)registers.pc;
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)registers.sp;
    context->uc_mcontext.gregs[REG_RBP] = (greg_t)registers.fp;
}

/* The byte at `address`, or -1 outside the blob's code. */
static int byte_at(const struct blob *blob, uintptr_t address)
{
    return address >= blob->code && address < blob->end ? *(const uint8_t *)address : -1;
}

static bool code_is(const struct blob *blob, uintptr_t address, const char *bytes)
{
    for (; *bytes; bytes++, address++)
        if (byte_at(blob, address) != (uint8_t)*bytes)
            return false;
    return true;
}

static int32_t int32_at(const struct blob *blob, uintptr_t address)
{
    int32_t value = 0;
    if (address >= blob->code && address + sizeof(value) <= blob->end)
        memcpy(&value, (const void *)address, sizeof(value));
    return value;
}

/* Returns through the address at `slot`; the word below it is the caller's rbp if `saved_fp`. */
static bool return_through(uintptr_t slot, bool saved_fp, struct registers *at,
                           struct stack_bounds bounds)
{
    struct registers caller = {.sp = slot + WORD, .fp = at->fp};
    if (slot < at->sp || !stack_read(bounds, slot, &caller.pc) ||
        (saved_fp && !stack_read(bounds, slot - WORD, &caller.fp)))
        return false;
    *at = caller;
    return true;
}

/* The length of the instruction at `pc` if it is part of a safepoint poll, else 0. */
static int poll_length(const struct blob *method, uintptr_t pc)
{
    static const struct {
        const char *start;
        int length;
    } polls[] = {
        {"\x85\x05", 6},     /* test [rip+d32], eax */
        {"\x49\xba", 10},    /* mov r10, i64 */
        {"\x4d\x8b\x97", 7}, /* mov r10, [r15+d32] */
        {"\x4d\x8b\x57", 4}, /* mov r10, [r15+d8] */
        {"\x41\x85\x02", 3}, /* test [r10], eax */
        {"\x49\x3b\xa7", 7}, /* cmp rsp, [r15+d32] */
        {"\x49\x3b\x67", 4}, /* cmp rsp, [r15+d8] */
        {"\x0f\x87", 6},     /* ja d32 */
    };
    for (size_t i = 0; i < sizeof(polls) / sizeof(polls[0]); i++)
        if (code_is(method, pc, polls[i].start))
            return polls[i].length;
    return 0;
}

static bool only_return_is_left(const struct blob *method, uintptr_t pc)
{
    for (int i = 0; i < 2; i++)
        pc += poll_length(method, pc);
    return byte_at(method, pc) == RET;
}

static bool subtracts_from_sp(const struct blob *method, uintptr_t pc, uintptr_t bytes)
{
    return (code_is(method, pc, "\x48\x83\xec") && byte_at(method, pc + 3) == (int)bytes) ||
           (code_is(method, pc, "\x48\x81\xec") && int32_at(method, pc + 3) == (int32_t)bytes);
}

static bool sets_frame_pointer(const struct blob *blob, uintptr_t pc)
{
    return code_is(blob, pc, "\x48\x8b\xec") || code_is(blob, pc, "\x48\x89\xe5");
}

/* A prologue is `push rbp; [mov rbp, rsp;] sub rsp, n`, or `sub rsp, n` and then a store of rbp. */
static bool pop_prologue(const struct blob *method, struct registers *at,
                         struct stack_bounds bounds)
{
    const uintptr_t return_slot = at->sp + method->frame_bytes - WORD;
    for (uintptr_t back = 1; back <= PROLOGUE_MAX; back++) {
        const uintptr_t here = method->frame_complete - back;
        if (subtracts_from_sp(method, here, method->frame_bytes - WORD))
            return return_through(at->pc > here ? return_slot : at->sp, false, at, bounds);

        const uintptr_t next = here + 1 + (sets_frame_pointer(method, here + 1) ? 3 : 0);
        if (byte_at(method, here) == PUSH_RBP &&
            subtracts_from_sp(method, next, method->frame_bytes - 2 * WORD)) {
            if (at->pc <= here)
                return return_through(at->sp, false, at, bounds);
            return return_through(at->pc > next ? return_slot : at->sp + WORD, true, at, bounds);
        }
    }
    return false;
}

enum frame_shape method_frame_shape(const struct blob *method, struct registers *at,
                                    struct stack_bounds bounds)
{
    bool popped = false;
    const bool only_jumps = method->frame_bytes == 0; /* A method handle's linker. */
    if (!only_jumps && at->pc < method->frame_complete)
        popped = pop_prologue(method, at, bounds);
    else if (only_jumps || only_return_is_left(method, at->pc))
        popped = return_through(at->sp, false, at, bounds);
    else if (byte_at(method, at->pc) == POP_RBP && only_return_is_left(method, at->pc + 1))
        popped = return_through(at->sp + WORD, true, at, bounds);
    else
        return FRAME_WHOLE;
    return popped ? FRAME_PARTIAL : FRAME_UNKNOWN;
}

bool method_frame_pop(const struct blob *method, struct registers *at, struct stack_bounds bounds)
{
    return method->frame_bytes >= 2 * WORD &&
           return_through(at->sp + method->frame_bytes - WORD, true, at, bounds);
}

/* Where the call that returns to `pc` went, or 0 if the instruction does not say. */
static uintptr_t call_target(uintptr_t pc)
{
    const struct blob caller = code_cache_find(pc);
    if (caller.kind == BLOB_NONE)
        return 0;
    if (code_is(&caller, pc - 13, "\x49\xba") && code_is(&caller, pc - 3, "\x41\xff\xd2")) {
        uintptr_t target = 0; /* mov r10, i64; call r10 */
        memcpy(&target, (const void *)(pc - 11), sizeof(target));
        return target;
    }
    return byte_at(&caller, pc - 5) == CALL_RELATIVE ? pc + int32_at(&caller, pc - 4) : 0;
}

static bool return_to_caller_of(const struct blob *stub, uintptr_t slot, bool saved_fp,
                                struct registers *at, struct stack_bounds bounds)
{
    struct registers caller = *at;
    if (!return_through(slot, saved_fp, &caller, bounds))
        return false;
    const uintptr_t target = call_target(caller.pc);
    if (target < stub->code || target >= stub->end)
        return false;
    *at = caller;
    return true;
}

bool stub_frame_pop(const struct blob *stub, struct registers *at, struct stack_bounds bounds)
{
    if (stub->kind == BLOB_DISPATCH)
        return return_through(at->sp, false, at, bounds);
    if (at->interrupted && sets_frame_pointer(stub, at->pc))
        return return_to_caller_of(stub, at->sp + WORD, true, at, bounds);
    if (at->fp - at->sp < STUB_FRAME_MAX &&
        return_to_caller_of(stub, at->fp + WORD, true, at, bounds))
        return true;
    if (at->interrupted)
        return return_to_caller_of(stub, at->sp, false, at, bounds);
    return stub->frame_bytes >= 2 * WORD &&
           return_to_caller_of(stub, at->sp + stub->frame_bytes - WORD, true, at, bounds);
}

bool interpreter_frame_fits(const struct registers *at, struct stack_bounds bounds)
{
    uintptr_t return_address = 0;
    return at->fp >= at->sp + INTERPRETER_FIXED_WORDS * WORD &&
           stack_read(bounds, at->fp + WORD, &return_address) &&
           code_cache_contains(return_address);
}

bool interpreter_frame_pop(struct registers *at, struct stack_bounds bounds, int release,
                           uintptr_t *method, uintptr_t *bytecode)
{
    const uintptr_t fp = at->fp;
    return interpreter_frame_fits(at, bounds) && stack_read(bounds, fp - 3 * WORD, method) &&
           stack_read(bounds, fp - (release == 8 ? 7 : 8) * WORD, bytecode) &&
           return_through(fp + WORD, true, at, bounds) && stack_read(bounds, fp - WORD, &at->sp);
}

/*
 * On entry r13 holds the caller's sp. The return address waits in rax while the locals are pushed,
 * and r13 is the first word to be saved in the new frame.
 */
bool interpreter_entry_pop(struct registers *at, struct stack_bounds bounds,
                           const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    struct registers caller = *at;
    uintptr_t sp = saved[REG_R13];
    if (at->fp - at->sp < (INTERPRETER_FIXED_WORDS + 2) * WORD) {
        if (!return_through(at->fp + WORD, true, &caller, bounds) ||
            (at->fp > at->sp && !stack_read(bounds, at->fp - WORD, &sp)))
            return false;
    } else if (sp - at->sp > STUB_FRAME_MAX) {
        return false;
    } else if (!return_through(at->sp, false, &caller, bounds) || !call_target(caller.pc)) {
        caller = (struct registers){.pc = saved[REG_RAX], .fp = at->fp};
    }
    caller.sp = sp;
    if (sp <= at->sp || !call_target(caller.pc))
        return false;
    *at = caller;
    return true;
}

bool anchor_return_address(struct registers *at, struct stack_bounds bounds)
{
    return stack_read(bounds, at->sp - WORD, &at->pc);
}

bool entry_frame_wrapper(const struct registers *at, struct stack_bounds bounds, uintptr_t *wrapper)
{
    return stack_read(bounds, at->fp - 6 * WORD, wrapper);
}

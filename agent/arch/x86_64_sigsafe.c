/* Registers, the guarded load, and the frames of HotSpot's generated code on x86-64. */
#include "arch/frames.h"

#include "jvmpulse/util.h"

#include <string.h>

#define WORD sizeof(uintptr_t)
#define PUSH_RBP 0x55
#define POP_RBP 0x5d
#define RET 0xc3
#define LEAVE 0xc9
#define CALL_RELATIVE 0xe8
#define PROLOGUE_MAX 96
#define INTERPRETER_EXIT_MAX 112
#define ARGUMENT_BYTES_MAX 4096

/* The slots of an interpreted frame and of an entry frame, in words below the frame pointer. */
#define SLOT_SENDER_SP 1
#define SLOT_METHOD 3
#define SLOT_LOCALS 7
#define SLOT_BCP(release) ((release) == 8 ? 7 : 8)
#define SLOT_LAST_FIXED(release) (SLOT_BCP(release) + 1)
#define SLOT_CALL_WRAPPER 6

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

uintptr_t context_at_signal_return(struct registers at)
{
    return at.sp;
}

/* The instruction leaves its return address in rcx. */
bool returns_from_system_call(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RCX] == context->uc_mcontext.gregs[REG_RIP];
}

/* The load is the function's first instruction. The result is returned in rax and rdx. */
__asm__(".pushsection .text\n"
        ".globl guarded_load, guarded_load_failed\n"
        ".hidden guarded_load, guarded_load_failed\n"
        ".type guarded_load, @function\n"
        ".p2align 4\n"
        "guarded_load:\n"
        ".cfi_startproc\n"
        "    movq (%rdi), %rax\n"
        "    movl $1, %edx\n"
        "    ret\n"
        "guarded_load_failed:\n"
        "    xorl %eax, %eax\n"
        "    xorl %edx, %edx\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size guarded_load, . - guarded_load\n"
        ".popsection\n");
__attribute__((visibility("hidden"))) void guarded_load_failed(void);

/* Here too the load comes first, and nothing is on the stack, so both fail in the same way. */
__asm__(".pushsection .text\n"
        ".globl guarded_copy\n"
        ".hidden guarded_copy\n"
        ".type guarded_copy, @function\n"
        ".p2align 5\n"
        "guarded_copy:\n"
        ".cfi_startproc\n"
        "1:  movq (%rdi), %rax\n"
        "    movq %rax, (%rdx)\n"
        "    addq $8, %rdi\n"
        "    addq $8, %rdx\n"
        "    decq %rsi\n"
        "    jnz 1b\n"
        "    movl $1, %eax\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size guarded_copy, . - guarded_copy\n"
        ".popsection\n");

bool guarded_load_recover(ucontext_t *context)
{
    greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
    if (*pc != (greg_t)guarded_load && *pc != (greg_t)guarded_copy)
        return false;
    *pc = (greg_t)guarded_load_failed;
    return true;
}

/* One of bits 12 to 15 is set, and the address begins right above it. */
uintptr_t zgc_address_of(uintptr_t coloured)
{
    const unsigned remapped = coloured & 0xf000;
    return remapped ? coloured >> (__builtin_ctz(remapped) + 1) : 0;
}

/* Instructions. */

/* The byte at `address`, or -1 outside the code. */
static int byte_at(const struct code *code, uintptr_t address)
{
    return address >= code->begin && address < code->end ? *(const uint8_t *)address : -1;
}

static bool code_is(const struct code *code, uintptr_t address, const char *bytes)
{
    for (; *bytes; bytes++, address++)
        if (byte_at(code, address) != (uint8_t)*bytes)
            return false;
    return true;
}

static int32_t int32_at(const struct code *code, uintptr_t address)
{
    int32_t value = 0;
    if (address >= code->begin && address + sizeof(value) <= code->end)
        memcpy(&value, (const void *)address, sizeof(value));
    return value;
}

static bool sets_frame_pointer(const struct code *code, uintptr_t pc)
{
    return code_is(code, pc, "\x48\x8b\xec") || code_is(code, pc, "\x48\x89\xe5");
}

uintptr_t call_target(const struct code *caller, uintptr_t pc)
{
    /* mov r10, i64; call r10. Some releases call through rax. */
    if ((code_is(caller, pc - 13, "\x49\xba") && code_is(caller, pc - 3, "\x41\xff\xd2")) ||
        (code_is(caller, pc - 12, "\x48\xb8") && code_is(caller, pc - 2, "\xff\xd0"))) {
        const uintptr_t operand = pc - (byte_at(caller, pc - 1) == 0xd2 ? 11 : 10);
        return (uint32_t)int32_at(caller, operand) | (uintptr_t)int32_at(caller, operand + 4) << 32;
    }
    return byte_at(caller, pc - 5) == CALL_RELATIVE ? pc + int32_at(caller, pc - 4) : 0;
}

/* The barrier begins with `mov rsp, [r15 + offset]`. */
uintptr_t return_barrier_entry_offset(const struct code *stub, uintptr_t pc)
{
    return code_is(stub, pc, "\x49\x8b\xa7") ? (uint32_t)int32_at(stub, pc + 3) : 0;
}

uintptr_t interpreter_entry_link(const struct code *entry)
{
    for (uintptr_t pc = entry->begin; pc < entry->end; pc++)
        if (byte_at(entry, pc) == PUSH_RBP && sets_frame_pointer(entry, pc + 1))
            return pc + 4;
    return entry->end;
}

/* Whole frames. */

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

bool frame_pop(struct registers *at, uintptr_t frame_bytes, struct stack_bounds bounds)
{
    return frame_bytes >= 2 * WORD && return_through(at->sp + frame_bytes - WORD, true, at, bounds);
}

bool linked_frame_pop(struct registers *at, struct stack_bounds bounds)
{
    return at->fp >= at->sp && return_through(at->fp + WORD, true, at, bounds);
}

bool interpreted_frame_read(const struct registers *at, struct stack_bounds bounds, int release,
                            struct interpreted_frame *frame)
{
    return at->fp >= at->sp + SLOT_LAST_FIXED(release) * WORD &&
           stack_read(bounds, at->fp - SLOT_METHOD * WORD, &frame->method) &&
           stack_read(bounds, at->fp - SLOT_BCP(release) * WORD, &frame->bcp);
}

/* The callee's locals lie between the return address and where the caller's own frame ends. */
bool interpreted_frame_pop(struct registers *at, struct stack_bounds bounds)
{
    const uintptr_t fp = at->fp;
    return linked_frame_pop(at, bounds) &&
           stack_read(bounds, fp - SLOT_SENDER_SP * WORD, &at->sp) && at->sp > fp;
}

bool entry_frame_wrapper(const struct registers *at, struct stack_bounds bounds, uintptr_t *wrapper)
{
    return at->fp > at->sp && stack_read(bounds, at->fp - SLOT_CALL_WRAPPER * WORD, wrapper);
}

bool anchor_return_address(struct registers *at, struct stack_bounds bounds)
{
    return stack_read(bounds, at->sp - WORD, &at->pc);
}

bool frozen_frame_at(uintptr_t sp, struct stack_bounds chunk, struct registers *at)
{
    const uintptr_t link = sp - 2 * WORD;
    *at = (struct registers){.sp = sp};
    if (!stack_read(chunk, sp - WORD, &at->pc) || !stack_read(chunk, link, &at->fp))
        return false;
    at->fp = link + at->fp * WORD;
    return true;
}

bool frozen_interpreted_extent(const struct registers *at, struct stack_bounds chunk,
                               struct frozen_extent *extent)
{
    uintptr_t locals = 0;
    uintptr_t sender = 0;
    if (!stack_read(chunk, at->fp - SLOT_LOCALS * WORD, &locals) ||
        !stack_read(chunk, at->fp - SLOT_SENDER_SP * WORD, &sender))
        return false;
    *extent = (struct frozen_extent){at->fp + FRAME_RECORD_SIZE, at->fp + sender * WORD,
                                     at->fp + (locals + 1) * WORD};
    return true;
}

/* Top frames. */

static void add(struct callers *callers, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
    if (callers->count < CALLERS_MAX)
        callers->at[callers->count++] = (struct registers){.pc = pc, .sp = sp, .fp = fp};
}

/* The return address lies `bytes` above sp, and below it the caller's rbp if `saved_fp`. */
static void add_slot(struct callers *callers, const struct top_frame *top, uintptr_t bytes,
                     bool saved_fp)
{
    struct registers caller = top->at;
    if (return_through(caller.sp + bytes, saved_fp, &caller, top->bounds))
        add(callers, caller.pc, caller.sp, caller.fp);
}

/* The return address lies `bytes` above sp, but the caller's frame ends elsewhere. */
static void add_moved(struct callers *callers, const struct top_frame *top, uintptr_t bytes,
                      uintptr_t caller_sp)
{
    uintptr_t pc = 0;
    if (stack_read(top->bounds, top->at.sp + bytes, &pc))
        add(callers, pc, caller_sp, top->at.fp);
}

/* By the number that instructions give it. */
static uintptr_t register_value(const ucontext_t *context, int number)
{
    static const uint8_t places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                     REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15};
    return context->uc_mcontext.gregs[places[number]];
}

/* The length of the instruction at `pc` if it can stand between an epilogue and `ret`, else 0. */
static int poll_length(const struct code *method, uintptr_t pc)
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
        {"\x49\x83\x7f", 5}, /* cmp [r15+d8], i8: a native method's pending exception */
        {"\x49\x81\x7f", 8}, /* cmp [r15+d8], i32 */
        {"\x0f\x85", 6},     /* jne d32 */
    };
    for (size_t i = 0; i < JP_COUNT(polls); i++)
        if (code_is(method, pc, polls[i].start))
            return polls[i].length;
    return 0;
}

static bool only_return_is_left(const struct code *method, uintptr_t pc)
{
    for (int i = 0; i < 2; i++)
        pc += poll_length(method, pc);
    return byte_at(method, pc) == RET;
}

static bool subtracts_from_sp(const struct code *method, uintptr_t pc, uintptr_t bytes)
{
    return (code_is(method, pc, "\x48\x83\xec") && byte_at(method, pc + 3) == (int)bytes) ||
           (code_is(method, pc, "\x48\x81\xec") && int32_at(method, pc + 3) == (int32_t)bytes);
}

/* An epilogue is `add rsp, n; pop rbp`. It may go on to a jump, to throw into the caller. */
static bool is_epilogue_pop(const struct code *method, uintptr_t pc)
{
    const int32_t bytes = (int32_t)(method->frame_bytes - 2 * WORD);
    return byte_at(method, pc) == POP_RBP &&
           ((code_is(method, pc - 4, "\x48\x83\xc4") && byte_at(method, pc - 1) == bytes) ||
            (code_is(method, pc - 7, "\x48\x81\xc4") && int32_at(method, pc - 4) == bytes));
}

/* A prologue is `push rbp; [mov rbp, rsp;] sub rsp, n`, or `sub rsp, n` and then a store of rbp. */
static void add_prologue(struct callers *callers, const struct top_frame *top)
{
    const struct code *method = &top->code;
    const uintptr_t pc = top->at.pc;
    const uintptr_t whole = method->frame_bytes - WORD;
    for (uintptr_t back = 1; back <= PROLOGUE_MAX; back++) {
        const uintptr_t here = method->frame_complete - back;
        if (subtracts_from_sp(method, here, whole)) {
            add_slot(callers, top, pc > here ? whole : 0, false);
            return;
        }
        const uintptr_t next = here + 1 + (sets_frame_pointer(method, here + 1) ? 3 : 0);
        if (byte_at(method, here) == PUSH_RBP && subtracts_from_sp(method, next, whole - WORD)) {
            const uintptr_t pushed = pc > next ? whole : WORD;
            add_slot(callers, top, pc > here ? pushed : 0, pc > here);
            return;
        }
    }
}

bool compiled_frame_callers(const struct top_frame *top, struct callers *callers)
{
    const struct code *method = &top->code;
    const uintptr_t pc = top->at.pc;
    const bool only_jumps = method->frame_bytes == 0; /* A method handle's linker. */
    bool is_whole = false;
    if (only_jumps || (top->at.interrupted &&
                       (only_return_is_left(method, pc) || is_epilogue_pop(method, pc - 1))))
        add_slot(callers, top, 0, false);
    else if (top->at.interrupted && is_epilogue_pop(method, pc))
        add_slot(callers, top, WORD, true);
    else if (top->at.interrupted && pc < method->frame_complete)
        add_prologue(callers, top);
    else
        is_whole = true;

    if (!only_jumps)
        add_slot(callers, top, method->frame_bytes - WORD, true);
    /* An entry for on-stack replacement, or the slow path of the poll at a return. */
    add_slot(callers, top, 0, false);
    add_slot(callers, top, WORD, true);
    return is_whole;
}

/*
 * An adapter, and a method entry of the interpreter, hold the return address in rax while they move
 * arguments or push locals. Meanwhile r13 says where the caller's frame ends.
 */
static void add_entering(struct callers *callers, const struct top_frame *top)
{
    if (!top->context)
        return;
    const greg_t *saved = top->context->uc_mcontext.gregs;
    const uintptr_t r13 = saved[REG_R13];
    if (r13 - top->at.sp < ARGUMENT_BYTES_MAX) {
        add_moved(callers, top, 0, r13);
        add(callers, saved[REG_RAX], r13, top->at.fp);
    }
    add(callers, saved[REG_RAX], top->at.sp, top->at.fp);
}

void stub_callers(const struct top_frame *top, struct callers *callers)
{
    const uintptr_t frame_bytes = top->code.frame_bytes;
    const bool is_linking = top->at.interrupted && sets_frame_pointer(&top->code, top->at.pc);
    if (frame_bytes >= 2 * WORD && !top->at.interrupted)
        add_slot(callers, top, frame_bytes - WORD, true);
    add_slot(callers, top, is_linking ? WORD : 0, is_linking);
    if (frame_bytes >= 2 * WORD && top->at.interrupted)
        add_slot(callers, top, frame_bytes - WORD, true);
    add_entering(callers, top);
    /* The stubs that dispatch an exception save a few registers, and align the stack for a call. */
    for (uintptr_t words = 1; words <= 3; words++)
        add_slot(callers, top, words * WORD, false);
    /* The barrier at a method's entry pushes -1 before it links its frame. */
    struct registers caller = top->at;
    uintptr_t cookie = 0;
    if (caller.fp >= caller.sp &&
        return_through(caller.fp + 2 * WORD, false, &caller, top->bounds) &&
        stack_read(top->bounds, top->at.fp + WORD, &cookie) && cookie == UINTPTR_MAX &&
        stack_read(top->bounds, top->at.fp, &caller.fp))
        add(callers, caller.pc, caller.sp, caller.fp);
    /* An adapter saves all registers to have its caller patched: on JDK 8, later, and with APX. */
    static const uint16_t saved_bytes[] = {664, 2840, 2968};
    for (size_t i = 0; !top->at.interrupted && i < JP_COUNT(saved_bytes); i++)
        add_slot(callers, top, saved_bytes[i], false);
}

/* The interpreter leaves a frame with `leave; pop RETURN; mov rsp, SENDER`, and then jumps. */
struct interpreter_exit {
    uintptr_t left; /* The addresses after those three instructions. */
    uintptr_t popped;
    uintptr_t moved;
    int return_register;
    int sender_register;
};

static bool decode_exit(const struct code *code, uintptr_t pc, struct interpreter_exit *exit)
{
    if (byte_at(code, pc++) != LEAVE)
        return false;
    exit->left = pc;
    if (code_is(code, pc, "\x41\xc6\x87")) /* mov byte [r15+d32], i8: for JFR, since JDK 25. */
        pc += 8;
    const bool is_high = byte_at(code, pc) == 0x41;
    const int pop = byte_at(code, pc + is_high);
    exit->popped = pc + is_high + 1;
    const int prefix = byte_at(code, exit->popped);
    const int operands = byte_at(code, exit->popped + 2);
    exit->moved = exit->popped + 3;
    exit->return_register = (pop & 7) + 8 * is_high;
    exit->sender_register = (operands & 7) + 8 * (prefix & 1);
    return (pop & ~7) == 0x58 && (prefix & ~1) == 0x48 && byte_at(code, exit->popped + 1) == 0x8b &&
           (operands & ~7) == 0xe0;
}

static bool find_exit(const struct top_frame *top, struct interpreter_exit *exit)
{
    for (uintptr_t pc = top->at.pc - 1; top->at.pc - pc <= INTERPRETER_EXIT_MAX; pc--) {
        if (decode_exit(&top->code, pc, exit))
            return true;
        /* A jump through a register ends an exit, so what follows one belongs to none. */
        const int operands = byte_at(&top->code, pc);
        const bool is_jump = (operands & ~7) == 0xe0 || (operands & ~7) == 0xa0 || operands == 0x65;
        if (byte_at(&top->code, pc - 1) == 0xff && is_jump)
            return false;
    }
    return false;
}

static void add_exiting(struct callers *callers, const struct top_frame *top,
                        const struct interpreter_exit *exit)
{
    const uintptr_t sp = top->at.sp;
    if (top->context) {
        const uintptr_t sender_sp = register_value(top->context, exit->sender_register);
        const uintptr_t pc = register_value(top->context, exit->return_register);
        if (top->at.pc < exit->popped)
            add_moved(callers, top, 0, sender_sp);
        else
            add(callers, pc, sender_sp - sp < ARGUMENT_BYTES_MAX ? sender_sp : sp, top->at.fp);
    }
    /* With an exception, it pushes that and the return address, and asks for the handler. */
    add_moved(callers, top, 0, sp + 2 * WORD);
    add_moved(callers, top, WORD, sp + 3 * WORD);
}

bool interpreter_callers(const struct top_frame *top, uintptr_t link, int release,
                         struct callers *callers)
{
    const struct registers *at = &top->at;
    struct interpreter_exit exit;
    if (at->pc < link) {
        if (top->context && sets_frame_pointer(&top->code, at->pc))
            add_moved(callers, top, WORD, top->context->uc_mcontext.gregs[REG_R13]);
        add_entering(callers, top);
        add_slot(callers, top, 0, false);
    } else if (find_exit(top, &exit)) {
        add_exiting(callers, top, &exit);
    } else if (link && top->context && at->fp - at->sp < SLOT_LAST_FIXED(release) * WORD) {
        /* r13 is the first word to be pushed. */
        struct registers caller = *at;
        if (at->fp > at->sp && interpreted_frame_pop(&caller, top->bounds))
            add(callers, caller.pc, caller.sp, caller.fp);
        else if (at->fp == at->sp && linked_frame_pop(&caller, top->bounds))
            add(callers, caller.pc, top->context->uc_mcontext.gregs[REG_R13], caller.fp);
    } else {
        return true;
    }
    return false;
}

struct interpreted_frame interpreter_registers(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    return (struct interpreted_frame){.method = saved[REG_RBX], .bcp = saved[REG_R13]};
}

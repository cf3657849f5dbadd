/*
 * Steps through native frames. A rule is worked out from the library's own tables when a handler
 * first needs it, so nothing is prepared for the tens of thousands of functions that never run.
 */
#include "arch/arch.h"
#include "arch/memory.h"
#include "stacks/native/cfi.h"
#include "stacks/native/libraries.h"
#include "stacks/native/native.h"

#include <pthread.h>

#define CACHE_BITS 12
#define MAX_STACK_REACH (2 << 20)
#define MAX_FOREIGN_STACK_REACH (64 << 10)

/* What is known of one instruction. Addresses are as in the file, so they outlast a reload. */
struct site {
    uintptr_t address;
    uintptr_t function;
    struct cfi_rule rule;
    int32_t library;
    bool is_signal_frame;
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's name. */
extern void *__libc_stack_end;

static _Atomic uint64_t cache[1 << CACHE_BITS][VERSIONED_WORDS(struct site)];

static const struct cfi_rule FRAME_POINTER_RULE = {
    .cfa = {.base = CFI_FP, .offset = FRAME_RECORD_SIZE},
    .pc = {.base = CFI_CFA, .offset = FRAME_RECORD_PC, .loaded = true},
    .fp = {.base = CFI_CFA, .offset = FRAME_RECORD_FP, .loaded = true},
};

/*
 * A thread's descriptor lies right above its stack, except for the first thread. Far from either,
 * `sp` is on an alternate or coroutine stack, whose end nobody tells.
 */
static uintptr_t likely_stack_end(uintptr_t sp)
{
    const uintptr_t descriptor = (uintptr_t)pthread_self();
    const uintptr_t end = sp < descriptor ? descriptor : (uintptr_t)__libc_stack_end;
    const uintptr_t reach = end - sp <= MAX_STACK_REACH ? end - sp : MAX_FOREIGN_STACK_REACH;
    return (sp + reach) & -sizeof(uintptr_t);
}

/* Probed afresh each time: what was seen of a coroutine's stack may since have been unmapped. */
struct stack_bounds native_stack_bounds(uintptr_t sp)
{
    const uintptr_t end = likely_stack_end(sp);
    const uintptr_t first_page = sp - sp % MEMORY_PAGE;
    uintptr_t page = first_page;
    while (page < end && memory_is_readable(page))
        page += MEMORY_PAGE;
    if (page == first_page)
        return (struct stack_bounds){0};

    const uintptr_t low = sp - RED_ZONE_SIZE;
    return (struct stack_bounds){
        .low = low >= first_page || memory_is_readable(low) ? low : first_page,
        .high = page < end ? page : end,
        .may_vanish = end - sp <= MAX_FOREIGN_STACK_REACH && end != (uintptr_t)pthread_self(),
    };
}

bool native_stack_is_own(struct stack_bounds bounds)
{
    return bounds.high == (uintptr_t)pthread_self() ||
           bounds.high == ((uintptr_t)__libc_stack_end & -sizeof(uintptr_t));
}

bool native_contains(uintptr_t pc)
{
    struct mapping mapping;
    return mapping_find(pc, &mapping);
}

/* A return address may be the first byte of the next function, if the call never returns. */
static uintptr_t instruction_of(const struct registers *at)
{
    return at->pc - !at->interrupted;
}

static struct site work_out_site(const struct mapping *mapping, uintptr_t pc)
{
    const struct source tables = mapping->is_permanent
                                     ? source_of_memory(mapping->tables_start, mapping->tables_end)
                                     : source_of_passing_memory(mapping->start, mapping->end);
    struct site site = {.address = pc - mapping->bias,
                        .function = pc - mapping->bias,
                        .rule = FRAME_POINTER_RULE,
                        .library = mapping->library};
    struct cfi_entry entry;
    if (eh_frame_find(&tables, mapping->eh_frame_header, pc, &entry) &&
        cfi_rule_at(&tables, &entry, pc, &site.rule)) {
        /* A trampoline's entry begins a byte early, for the sake of instruction_of(). */
        site.function = entry.function + entry.is_signal_frame - mapping->bias;
        site.is_signal_frame = entry.is_signal_frame;
    }
    return site;
}

static bool find_site(uintptr_t pc, struct site *site)
{
    struct mapping mapping;
    if (!mapping_find(pc, &mapping) || !mapping_is_current(&mapping))
        return false;
    const uintptr_t address = pc - mapping.bias;
    const uint64_t hash = (address ^ (uint64_t)mapping.library << 32) * 0x9e3779b97f4a7c15;
    _Atomic uint64_t *cached = cache[hash >> (64 - CACHE_BITS)];
    if (versioned_read(cached, sizeof(*site), site) && site->library == mapping.library &&
        site->address == address)
        return true;

    *site = work_out_site(&mapping, pc);
    if (!mapping_is_current(&mapping))
        return false;
    versioned_write(cached, sizeof(*site), site);
    return true;
}

/* All of a function's instructions give one frame, which keeps the stack table small. */
struct frame native_frame(const struct registers *at)
{
    struct site site;
    if (!find_site(instruction_of(at), &site))
        return (struct frame){.type = FRAME_NATIVE};
    return (struct frame){.type = FRAME_NATIVE, .bci = site.library, .id = site.function};
}

static bool evaluate(struct cfi_value value, const struct registers *at, uintptr_t cfa,
                     struct stack_bounds bounds, uintptr_t *result)
{
    const uintptr_t bases[] = {[CFI_SP] = at->sp, [CFI_FP] = at->fp, [CFI_CFA] = cfa};
    if (value.base < CFI_SP)
        return false;
    *result = bases[value.base] + value.offset;
    if (value.loaded && !stack_read(bounds, *result, result))
        return false;
    *result += value.addend;
    return true;
}

enum native_step native_step(struct registers *at, struct stack_bounds bounds)
{
    struct site site;
    if (!find_site(instruction_of(at), &site))
        site = (struct site){.rule = FRAME_POINTER_RULE};
    if (site.rule.pc.base == CFI_UNDEFINED)
        return NATIVE_OUTERMOST;

    struct registers caller = {.interrupted = site.is_signal_frame};
    if (!evaluate(site.rule.cfa, at, 0, bounds, &caller.sp) ||
        !evaluate(site.rule.pc, at, caller.sp, bounds, &caller.pc))
        return NATIVE_LOST;
    /* Only a signal can have come from another stack. */
    if (caller.sp <= at->sp && !site.is_signal_frame)
        return NATIVE_LOST;
    if (!evaluate(site.rule.fp, at, caller.sp, bounds, &caller.fp))
        caller.fp = 0;
    *at = caller;
    return NATIVE_STEPPED;
}

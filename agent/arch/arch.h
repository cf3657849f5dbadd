/*
 * All that depends on the processor. A port adds NAME_abi.h with the constants and the access to
 * thread words, and NAME_sigsafe.c with the functions of this file and of frames.h. Everything here
 * is signal-safe.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#ifdef __x86_64__
#include "arch/x86_64_abi.h"
#else
#error "This processor is not supported."
#endif

struct registers {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    bool interrupted; /* `pc` is where the signal came, not a return address. */
};

struct registers registers_of(const ucontext_t *context);
void registers_store(struct registers registers, ucontext_t *context);

/* The address of the interrupted context, given the frame to which its handler returns. */
uintptr_t context_at_signal_return(struct registers at);

/* Of the caller of a function, from its __builtin_frame_address(0). */
static inline struct registers registers_of_caller(const void *frame)
{
    const char *sp = (const char *)frame + FRAME_RECORD_SIZE;
    return (struct registers){.pc = *(const uintptr_t *)(sp + FRAME_RECORD_PC),
                              .sp = (uintptr_t)sp,
                              .fp = *(const uintptr_t *)(sp + FRAME_RECORD_FP)};
}

bool returns_from_system_call(const ucontext_t *context);

struct loaded_word {
    uintptr_t value;
    bool ok;
};

/* The only reads that may fault. A handler of the fault must call guarded_load_recover(). */
struct loaded_word guarded_load(uintptr_t address);
bool guarded_copy(uintptr_t address, size_t words, void *out); /* At least one word. */

/* If one of those has raised this fault, makes it return a failure, and returns true. */
bool guarded_load_recover(ucontext_t *context);

/* The address in a reference of generational ZGC, which has colour bits below it. */
uintptr_t zgc_address_of(uintptr_t coloured);

/* The constants of x86-64, from the System V ABI. Include arch/arch.h instead of this. */
#pragma once

#include <asm/perf_regs.h>
#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

/* The stack pointer and the program counter, which a perf record lists in this order. */
#define PERF_SP_AND_PC (1U << PERF_REG_X86_SP | 1U << PERF_REG_X86_IP)

/* DWARF's numbers for the registers that a walk follows. */
enum {
    DWARF_FP = 6,
    DWARF_SP = 7,
    DWARF_PC = 16,
};

/* The bytes below the stack pointer that a signal leaves alone. */
#define RED_ZONE_SIZE 128

/* From a frame pointer to the caller's stack pointer, and from there to the saved registers. */
#define FRAME_RECORD_SIZE 16
#define FRAME_RECORD_PC (-8)
#define FRAME_RECORD_FP (-16)

/* The relocations that give a function's address to a call, to code that takes it, and to data. */
#define RELOCATION_CALL R_X86_64_JUMP_SLOT
#define RELOCATION_ADDRESS R_X86_64_GLOB_DAT
#define RELOCATION_POINTER R_X86_64_64

/* The word that lies `offset` bytes from the calling thread's thread pointer. */
static inline uint64_t thread_word(uintptr_t offset)
{
    uint64_t value;
    __asm__ volatile("movq %%fs:(%1), %0" : "=r"(value) : "r"(offset) : "memory");
    return value;
}

static inline void thread_word_set(uintptr_t offset, uint64_t value)
{
    __asm__ volatile("movq %0, %%fs:(%1)" : : "r"(value), "r"(offset) : "memory");
}

/* Subtracts from it, and tells whether it had no more than that amount. */
static inline bool thread_word_spend(uintptr_t offset, uint64_t amount)
{
    bool is_spent;
    __asm__ volatile("subq %1, %%fs:(%2)" : "=@ccbe"(is_spent) : "r"(amount), "r"(offset));
    return is_spent;
}

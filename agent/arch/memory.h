/*
 * Reading memory that may not be there, without harm. All of it is signal-safe.
 *
 * The guard is a handler of SIGSEGV and SIGBUS that stands in front of the JVM's. It turns a fault
 * of its own reads into a failed read, and passes every other fault on as it came. While the guard
 * is not in front, the kernel copies the bytes instead, which takes a system call for each read.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MEMORY_PAGE 4096 /* No architecture has smaller ones. */
/* The guard's signals, as a mask in the kernel's form. */
#define MEMORY_FAULT_MASK (UINT64_C(1) << (SIGSEGV - 1) | UINT64_C(1) << (SIGBUS - 1))

/*
 * Only the first call counts. If someone later puts a handler in front, the guard stays behind it:
 * two handlers that both insisted on coming first would pass a fault round in a circle.
 */
void memory_guard_install(void);

/*
 * Call before a series of reads. Tells whether the guard is still in front. A signal handler
 * must say that it is one, because the faults may be blocked while it runs.
 */
bool memory_guard_check(bool in_handler);

/* What the latest such check has found. */
bool memory_is_guarded(void);

/* An aligned word. The memory may vanish at any time. */
bool memory_load(uintptr_t address, uintptr_t *word);

/* The same for an aligned integer of 1, 2, 4 or 8 bytes. What cannot be read is 0. */
uint64_t memory_unsigned(uintptr_t address, size_t size);

static inline uintptr_t memory_word(uintptr_t address)
{
    uintptr_t word = 0;
    return memory_load(address, &word) ? word : 0;
}

/* The same for any bytes. Returns 0 or negative errno. */
int memory_copy(uintptr_t address, size_t size, void *out);

/* Whether the page can be read at this moment. Enough where nobody else may unmap it. */
bool memory_is_readable(uintptr_t address);

/*
 * Whether the caller's stack can grow by `bytes`, a multiple of MEMORY_PAGE. `alternate` is the
 * thread's signal stack, as a handler finds it in its context.
 */
bool memory_has_stack_room(const stack_t *alternate, size_t bytes);

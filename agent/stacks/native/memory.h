/* Reading memory that may not be there, without a fault. All of it is signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MEMORY_PAGE 4096 /* No architecture has smaller ones. */

/* Whether the page can be read at this moment. Enough where nobody else may unmap it. */
bool memory_is_readable(uintptr_t address);

/* Has the kernel copy, so the memory may vanish at any time. Returns 0 or negative errno. */
int memory_copy(uintptr_t address, size_t size, void *out);

/*
 * Whether the caller's stack can grow by `bytes`, a multiple of MEMORY_PAGE. `alternate` is the
 * thread's signal stack, as a handler finds it in its context.
 */
bool memory_has_stack_room(const stack_t *alternate, size_t bytes);

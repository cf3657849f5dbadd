/* Reading memory that may not be there, without a fault. All of it is signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MEMORY_PAGE 4096 /* No architecture has smaller ones. */

/* Whether the page can be read at this moment. Enough where nobody else may unmap it. */
bool memory_is_readable(uintptr_t address);

/* Has the kernel copy, so the memory may vanish at any time. Returns 0 or negative errno. */
int memory_copy(uintptr_t address, size_t size, void *out);

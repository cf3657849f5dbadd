/*
 * The kernel's function names. Reading its list takes tens of milliseconds and keeping it takes
 * megabytes, so only the neighbourhood of each address that was asked for is kept at hand.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KERNEL_SYMBOLS_PATH "/proc/kallsyms"

/* Has the next kernel_symbols_load() cover the address. */
void kernel_symbols_want(uint64_t address);

/* Reads the list only if something new is wanted that kernel_copy.h lacks. Says in the status if
 * names are hidden. */
void kernel_symbols_load(const char *path);

/* NULL if it is not known. Valid until the next call of another of these functions. */
const char *kernel_symbol(uint64_t address);

int64_t kernel_symbols_bytes(void);
void kernel_symbols_forget(void);

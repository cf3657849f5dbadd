/*
 * A deflated copy of the kernel's own function names. Those never change, unlike a module's, and
 * the kernel takes tens of milliseconds to list them again.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The copy keeps the lowest addresses that fit. 0 keeps it from being made. */
void kernel_copy_limit(int64_t bytes);

/* Takes the list's functions in order, until one is out of order or a copy has been finished. */
void kernel_copy_add(uint64_t address, const char *name, size_t size);
void kernel_copy_finish(void);

/* Whether it has every function that begins between the two addresses. */
bool kernel_copy_covers(uint64_t first, uint64_t last);

/* Visits at least the functions in the ranges that are wanted. False if memory ran out. */
bool kernel_copy_read(bool (*is_wanted)(uint64_t first, uint64_t last),
                      void (*visit)(uint64_t address, const char *name, size_t size));

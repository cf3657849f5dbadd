/*
 * The tables in which HotSpot describes its own data structures. Each look-up scans a table, so do
 * it once, outside handlers. An entry may be missing from any release.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Finds the tables, given a handle from dlopen(). Until then, every look-up fails. */
void vm_structs_init(void *libjvm);

/* The offset of a field within its type, or -1. */
int vm_offset(const char *type, const char *field);

/* The same, with the size of the field. That of a pointer stands in for one that is not known. */
int vm_offset_and_size(const char *type, const char *field, int *size);

/* The address of a static field, or NULL. */
void *vm_static(const char *type, const char *field);

/* The size of a type, or -1. */
int vm_size(const char *type);

/* The address of a -XX flag's value, or NULL. `is_default` tells that nobody has set it. */
void *vm_flag(const char *name, bool *is_default);

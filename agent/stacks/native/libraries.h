/* The executable and the shared libraries: where they lie now, and what is needed to name them. */
#pragma once

#include "stacks/native/elf_mapping.h"
#include "support/versioned.h"

#include <limits.h>

#define LIBRARIES_MAX 2048
#define LIBRARY_EXECUTABLE "/proc/self/exe"

struct library {
    struct mapping mapping; /* The latest. */
    char path[PATH_MAX];
};

/* Sorted by address. native_refresh() fills one while handlers read the other. */
struct mapping_table {
    _Atomic uint32_t count;
    _Atomic uintptr_t starts[LIBRARIES_MAX];
    _Atomic uint64_t mappings[LIBRARIES_MAX][VERSIONED_WORDS(struct mapping)];
};

extern struct mapping_table *_Atomic current_mappings;

/* Signal-safe. What lay at `address` at the last refresh. */
bool mapping_find(uintptr_t address, struct mapping *mapping);

/* Signal-safe. False if the library is seen to have left that place since. */
bool mapping_is_current(const struct mapping *mapping);

/* False if the library was unloaded and its slot has gone to another. */
bool library_describe(int32_t number, struct library *library);

bool library_is_jvm(const char *path);

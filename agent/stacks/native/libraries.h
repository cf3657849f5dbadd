/* The executable and the shared libraries: where they lie now, and what is needed to name them. */
#pragma once

#include "stacks/native/reader.h"
#include "support/versioned.h"

#include <limits.h>

#define LIBRARIES_MAX 2048
#define LIBRARY_MARK_SIZE 20
#define LIBRARY_EXECUTABLE "/proc/self/exe"

/* Bytes that tell a library from another in its place or at its path: its build id if it has one.
 */
struct library_mark {
    uint64_t address; /* Before relocation. */
    uint8_t bytes[LIBRARY_MARK_SIZE];
    uint16_t size;
    bool is_build_id;
};

struct mapping {
    uintptr_t start;
    uintptr_t end;
    uintptr_t bias; /* What loading added to the addresses in the file. */
    uintptr_t first_segment_end;
    uintptr_t dynamic_section; /* Like the next, 0 if there is none. */
    uintptr_t eh_frame_header;
    uintptr_t tables_start; /* The segment that holds the unwind tables. */
    uintptr_t tables_end;
    struct library_mark mark;
    int32_t library; /* Positive. The same if the library is loaded again, and never another's. */
    bool is_permanent;
};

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

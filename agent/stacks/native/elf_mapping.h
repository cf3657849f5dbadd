/* What a loaded library's program headers say of it. */
#pragma once

#include "stacks/native/reader.h"

#define LIBRARY_MARK_SIZE 20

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

/* Fills in all but `library` and `is_permanent`. False if the headers cannot be read. */
bool elf_read_mapping(const struct source *memory, uint64_t headers, size_t count, uintptr_t bias,
                      struct mapping *mapping);

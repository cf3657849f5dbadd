/* What a loaded library's program headers say of it. */
#pragma once

#include "stacks/native/libraries.h"

/* Fills in all but `library` and `is_permanent`. False if the headers cannot be read. */
bool elf_read_mapping(const struct source *memory, uint64_t headers, size_t count, uintptr_t bias,
                      struct mapping *mapping);

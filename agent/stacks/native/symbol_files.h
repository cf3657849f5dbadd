/* Where a library's symbols are kept: in its file, in a separate debug file, or only in memory. */
#pragma once

#include "stacks/native/elf_symbols.h"

/* Answers the queries, sorted by address, from the fullest table that is truly the library's. */
void symbol_files_search(const struct library *library, struct symbol_query *queries, size_t count);

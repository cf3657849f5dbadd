/* Finds functions in ELF symbol tables, which are streamed and never held in memory. */
#pragma once

#include "stacks/native/libraries.h"

#define SYMBOL_NAME_SIZE 1024

/* Positions in a source. */
struct symbol_table {
    uint64_t symbols;
    uint64_t count; /* 0 if there is no such table. */
    uint64_t strings;
    uint64_t strings_size;
};

struct elf_file {
    struct symbol_table full;
    struct symbol_table exported;
    char debug_link[NAME_MAX + 1]; /* The name of its separate debug file, or empty. */
};

struct symbol_query {
    uint64_t address; /* Before relocation. */
    char *symbol;     /* Starts as NULL. The caller frees it. */
};

/* False unless the source is an ELF file that bears the mark. */
bool elf_read_file(const struct source *file, const struct library_mark *mark,
                   struct elf_file *out);

/* The symbols that a loaded library exports, for which no file is needed. */
struct symbol_table elf_loaded_symbols(const struct source *memory, const struct mapping *mapping);

/* Answers those of the queries, sorted by address, that lie in one of the table's functions. */
void elf_find_symbols(const struct source *source, const struct symbol_table *table,
                      struct symbol_query *queries, size_t count);

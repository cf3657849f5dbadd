/* Any bytes as a library, both loaded and on disk, through to the names of its functions. */
#include "common/input.h"
#include "jvmpulse/util.h"
#include "stacks/native/elf_mapping.h"
#include "stacks/native/elf_symbols.h"
#include "stacks/native/symbol_text.h"

#include <elf.h>
#include <string.h>

#define QUERIES 64

static const uint8_t *library;

static bool fetch(const struct source *source, uint64_t position, size_t size, void *out)
{
    memcpy(out, library + position, size);
    return true;
}

/* The seeds' code lies just before their unwind tables. */
static void name_functions(const struct source *source, const struct symbol_table *table,
                           uint64_t code_end)
{
    struct symbol_query queries[QUERIES] = {0};
    for (size_t i = 0; i < QUERIES; i++)
        queries[i].address = code_end / QUERIES * i;
    elf_find_symbols(source, table, queries, QUERIES);
    JP_AUTO_BUFFER struct jp_buffer names = {0};
    for (size_t i = 0; i < QUERIES; i++) {
        if (queries[i].symbol)
            symbol_text_function(queries[i].symbol, &names);
        free(queries[i].symbol);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    library = bytes;
    const struct source source = {.fetch = fetch, .end = size};
    Elf64_Ehdr header;
    struct mapping mapping;
    if (!source_read(&source, 0, sizeof(header), &header) ||
        !elf_read_mapping(&source, header.e_phoff, header.e_phnum, 0, &mapping))
        return 0;
    const struct symbol_table loaded = elf_loaded_symbols(&source, &mapping);
    name_functions(&source, &loaded, mapping.eh_frame_header);

    struct elf_file file;
    if (!elf_read_file(&source, &mapping.mark, &file))
        return 0;
    name_functions(&source, &file.full, mapping.eh_frame_header);
    name_functions(&source, &file.exported, mapping.eh_frame_header);
    JP_AUTO_BUFFER struct jp_buffer name = {0};
    symbol_text_library(file.debug_link, &name);
    return 0;
}

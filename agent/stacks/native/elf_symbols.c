#include "stacks/native/elf_symbols.h"

#include "jvmpulse/util.h"

#include <elf.h>

#define SYMBOLS_PER_READ 1024

static bool read_section(const struct source *file, const Elf64_Ehdr *header, uint32_t index,
                         Elf64_Shdr *section)
{
    return index < header->e_shnum &&
           source_read(file, header->e_shoff + index * sizeof(*section), sizeof(*section), section);
}

static void read_string(const struct source *source, uint64_t strings, uint64_t size,
                        uint64_t offset, size_t capacity, char *out)
{
    struct reader in;
    reader_open(&in, source, strings);
    reader_limit(&in, size);
    reader_skip(&in, offset);
    reader_text(&in, capacity, out);
    if (in.failed)
        out[0] = '\0';
}

static bool bears_mark(const struct source *file, const Elf64_Shdr *section,
                       const struct library_mark *mark)
{
    const uint64_t offset = mark->address - section->sh_addr;
    uint8_t bytes[LIBRARY_MARK_SIZE];
    return section->sh_flags & SHF_ALLOC && section->sh_type != SHT_NOBITS &&
           offset < section->sh_size &&
           source_read(file, section->sh_offset + offset, mark->size, bytes) &&
           memcmp(bytes, mark->bytes, mark->size) == 0;
}

static struct symbol_table table_of(const struct source *file, const Elf64_Ehdr *header,
                                    const Elf64_Shdr *symbols)
{
    Elf64_Shdr strings;
    if (!read_section(file, header, symbols->sh_link, &strings))
        return (struct symbol_table){0};
    return (struct symbol_table){symbols->sh_offset, symbols->sh_size / sizeof(Elf64_Sym),
                                 strings.sh_offset, strings.sh_size};
}

static bool is_debug_link(const struct source *file, const Elf64_Shdr *names,
                          const Elf64_Shdr *section)
{
    if (section->sh_type != SHT_PROGBITS || section->sh_flags & SHF_ALLOC)
        return false;
    char name[32];
    read_string(file, names->sh_offset, names->sh_size, section->sh_name, sizeof(name), name);
    return strcmp(name, ".gnu_debuglink") == 0;
}

bool elf_read_file(const struct source *file, const struct library_mark *mark, struct elf_file *out)
{
    *out = (struct elf_file){0};
    Elf64_Ehdr header;
    Elf64_Shdr names;
    if (!source_read(file, file->start, sizeof(header), &header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        !read_section(file, &header, header.e_shstrndx, &names))
        return false;

    bool is_marked = false;
    Elf64_Shdr section;
    for (uint32_t i = 1; read_section(file, &header, i, &section); i++) {
        is_marked = is_marked || bears_mark(file, &section, mark);
        if (section.sh_type == SHT_SYMTAB)
            out->full = table_of(file, &header, &section);
        else if (section.sh_type == SHT_DYNSYM)
            out->exported = table_of(file, &header, &section);
        else if (is_debug_link(file, &names, &section))
            read_string(file, section.sh_offset, section.sh_size, 0, sizeof(out->debug_link),
                        out->debug_link);
    }
    return is_marked;
}

static uint64_t count_in_hash_table(const struct source *memory, uint64_t table)
{
    struct reader in;
    reader_open(&in, memory, table + 4);
    return reader_unsigned(&in, 4);
}

/* This kind states no count: the last symbol is the one that ends the last bucket's chain. */
static uint64_t count_in_gnu_hash_table(const struct source *memory, uint64_t table)
{
    struct reader in;
    reader_open(&in, memory, table);
    const uint64_t buckets = reader_unsigned(&in, 4);
    const uint64_t first_hashed = reader_unsigned(&in, 4);
    const uint64_t filter_words = reader_unsigned(&in, 4);
    reader_skip(&in, 4 + filter_words * sizeof(uint64_t));
    uint64_t last = 0;
    for (uint64_t i = 0; i < buckets && !in.failed; i++) {
        const uint64_t chain = reader_unsigned(&in, 4);
        last = JP_MAX(last, chain);
    }
    reader_skip(&in, (last - first_hashed) * 4);
    while (reader_unsigned(&in, 4) % 2 == 0 && !in.failed)
        last++;
    return in.failed ? 0 : last + 1;
}

struct symbol_table elf_loaded_symbols(const struct source *memory, const struct mapping *mapping)
{
    struct symbol_table table = {0};
    struct reader in;
    reader_open(&in, memory, mapping->dynamic_section);
    for (uint64_t tag; (tag = reader_unsigned(&in, 8)) != DT_NULL;) {
        const uint64_t value = reader_unsigned(&in, 8);
        /* The linker relocates these only where the section is writable. */
        const uint64_t address = value < mapping->start ? value + mapping->bias : value;
        if (tag == DT_SYMTAB)
            table.symbols = address;
        else if (tag == DT_STRTAB)
            table.strings = address;
        else if (tag == DT_STRSZ)
            table.strings_size = value;
        else if (tag == DT_HASH && !table.count)
            table.count = count_in_hash_table(memory, address);
        else if (tag == DT_GNU_HASH && !table.count)
            table.count = count_in_gnu_hash_table(memory, address);
    }
    return table;
}

static size_t first_query_from(uint64_t address, const struct symbol_query *queries, size_t count)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = (low + count) / 2;
        if (queries[middle].address < address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Of several names for one function the shortest is the familiar one: malloc, not __libc_malloc. */
static void offer(struct symbol_query *query, const char *name)
{
    const bool is_better = name[0] && (!query->symbol || strlen(name) < strlen(query->symbol));
    char *copy = is_better ? strdup(name) : NULL;
    if (copy) {
        free(query->symbol);
        query->symbol = copy;
    }
}

static void match(const struct source *source, const struct symbol_table *table,
                  const Elf64_Sym *symbol, struct symbol_query *queries, size_t count)
{
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
        return;
    const uint64_t size = JP_MAX(symbol->st_size, 1); /* Assembly often leaves it out. */
    const size_t first = first_query_from(symbol->st_value, queries, count);
    char name[SYMBOL_NAME_SIZE];
    for (size_t i = first; i < count && queries[i].address - symbol->st_value < size; i++) {
        if (i == first)
            read_string(source, table->strings, table->strings_size, symbol->st_name, sizeof(name),
                        name);
        offer(&queries[i], name);
    }
}

void elf_find_symbols(const struct source *source, const struct symbol_table *table,
                      struct symbol_query *queries, size_t count)
{
    JP_AUTO_FREE Elf64_Sym *symbols = malloc(SYMBOLS_PER_READ * sizeof(*symbols));
    for (uint64_t done = 0; symbols && done < table->count; done += SYMBOLS_PER_READ) {
        const size_t batch = JP_MIN(table->count - done, SYMBOLS_PER_READ);
        if (!source_read(source, table->symbols + done * sizeof(*symbols), batch * sizeof(*symbols),
                         symbols))
            return;
        for (size_t i = 0; i < batch; i++)
            match(source, table, &symbols[i], queries, count);
    }
}

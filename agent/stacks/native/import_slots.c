/* All changes are made inside dl_iterate_phdr(), whose lock keeps libraries from being unmapped. */
#include "stacks/native/import_slots.h"

#include "arch/arch.h"
#include "arch/memory.h"
#include "stacks/native/elf_symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct job {
    const struct import_redirect *redirects;
    size_t count;
    const void *inside;       /* NULL for every library. */
    unsigned long long loads; /* With every library: the linker's count when the job began. */
    int result;
};

struct relocations {
    uintptr_t address;
    size_t size;
};

struct tables {
    struct symbol_table symbols;
    struct relocations data;
    struct relocations calls;
    size_t nameless; /* So many of `data` come first and name no symbol. */
};

static const Elf64_Phdr *segment_of(const struct dl_phdr_info *library, uint32_t type,
                                    uintptr_t address, size_t size)
{
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        const uintptr_t offset = address - library->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == type && offset < segment->p_memsz &&
            size <= segment->p_memsz - offset)
            return segment;
    }
    return NULL;
}

static bool holds(const struct dl_phdr_info *library, uintptr_t address, size_t size)
{
    return segment_of(library, PT_LOAD, address, size);
}

/* A library's pages are gone if its file was cut short, and are another's if it was overwritten. */
static bool can_read(const struct dl_phdr_info *library, uintptr_t address, size_t size)
{
    return size && holds(library, address, size) && memory_is_readable(address + size - 1);
}

static bool has_headers(const struct dl_phdr_info *library)
{
    return memory_is_readable((uintptr_t)library->dlpi_phdr) &&
           memory_is_readable((uintptr_t)(library->dlpi_phdr + library->dlpi_phnum) - 1);
}

static bool read_tables(const struct dl_phdr_info *library, struct tables *tables)
{
    *tables = (struct tables){0};
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        const Elf64_Dyn *entries = (const Elf64_Dyn *)(library->dlpi_addr + segment->p_vaddr);
        if (segment->p_type != PT_DYNAMIC ||
            !can_read(library, (uintptr_t)entries, segment->p_memsz))
            continue;
        for (size_t k = 0; k < segment->p_memsz / sizeof(*entries) && entries[k].d_tag; k++) {
            const uint64_t value = entries[k].d_un.d_val;
            /* The linker relocates these only where the section is writable. */
            const uintptr_t address = value + (value < library->dlpi_addr ? library->dlpi_addr : 0);
            switch (entries[k].d_tag) {
            case DT_SYMTAB:
                tables->symbols.symbols = address;
                break;
            case DT_STRTAB:
                tables->symbols.strings = address;
                break;
            case DT_STRSZ:
                tables->symbols.strings_size = value;
                break;
            case DT_RELA:
                tables->data.address = address;
                break;
            case DT_RELASZ:
                tables->data.size = value;
                break;
            case DT_RELACOUNT:
                tables->nameless = value;
                break;
            case DT_JMPREL:
                tables->calls.address = address;
                break;
            case DT_PLTRELSZ:
                tables->calls.size = value;
                break;
            default:
                break;
            }
        }
    }
    return can_read(library, tables->symbols.strings, tables->symbols.strings_size);
}

static bool is_named(const struct symbol_table *table, const Elf64_Sym *symbol, const char *name)
{
    return symbol->st_name < table->strings_size &&
           strncmp((const char *)table->strings + symbol->st_name, name,
                   table->strings_size - symbol->st_name) == 0;
}

/* Has the kernel add 0 to the word, which it refuses where the process may not write. */
static bool is_writable(uintptr_t address)
{
    uint32_t unused = 0;
    return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0L, address,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

/* A page that another tool has made writable stays so, since that tool may count on it. */
static int replace_word(const struct dl_phdr_info *library, uintptr_t address, uintptr_t expected,
                        uintptr_t value)
{
    const size_t page_size = (size_t)getpagesize();
    void *page = (void *)(address - address % page_size);
    const uint32_t flags = segment_of(library, PT_LOAD, address, sizeof(value))->p_flags;
    const int protection = PROT_READ | (flags & PF_X ? PROT_EXEC : 0);
    const Elf64_Phdr *relro = segment_of(library, PT_GNU_RELRO, address, sizeof(value));
    const bool was_protected =
        !(flags & PF_W) || (relro && (uintptr_t)page + page_size <=
                                         library->dlpi_addr + relro->p_vaddr + relro->p_memsz);
    const bool must_open = !is_writable(address);
    if (must_open && mprotect(page, page_size, protection | PROT_WRITE) != 0)
        return -errno;
    __atomic_compare_exchange_n((uintptr_t *)address, &expected, value, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    if (must_open && was_protected)
        mprotect(page, page_size, protection);
    return 0;
}

static void redirect_slot(const struct dl_phdr_info *library, const struct symbol_table *symbols,
                          const Elf64_Rela *relocation, struct job *job)
{
    const uint32_t type = ELF64_R_TYPE(relocation->r_info);
    const uintptr_t slot = library->dlpi_addr + relocation->r_offset;
    const Elf64_Sym *symbol = (const Elf64_Sym *)symbols->symbols + ELF64_R_SYM(relocation->r_info);
    if ((type != RELOCATION_CALL && type != RELOCATION_ADDRESS && type != RELOCATION_POINTER) ||
        slot % sizeof(uintptr_t) != 0 || !holds(library, slot, sizeof(uintptr_t)) ||
        !holds(library, (uintptr_t)symbol, sizeof(*symbol)))
        return;

    const uintptr_t target = __atomic_load_n((uintptr_t *)slot, __ATOMIC_RELAXED);
    const bool is_unbound = job->inside && type == RELOCATION_CALL &&
                            symbol->st_shndx == SHN_UNDEF && holds(library, target, 1);
    for (size_t i = 0; i < job->count && job->result >= 0; i++) {
        const struct import_redirect *redirect = &job->redirects[i];
        const bool is_done = target == (uintptr_t)redirect->replacement;
        if ((!is_done && !is_unbound && target != (uintptr_t)redirect->original) ||
            !is_named(symbols, symbol, redirect->name))
            continue;
        const int error =
            is_done ? 0 : replace_word(library, slot, target, (uintptr_t)redirect->replacement);
        job->result = error ? error : job->result + 1;
    }
}

static void redirect_slots(const struct dl_phdr_info *library, const struct symbol_table *symbols,
                           struct relocations relocations, size_t first, struct job *job)
{
    if (!can_read(library, relocations.address, relocations.size))
        return;
    for (size_t i = first; i < relocations.size / sizeof(Elf64_Rela); i++)
        redirect_slot(library, symbols, (const Elf64_Rela *)relocations.address + i, job);
}

static int redirect_imports(struct dl_phdr_info *library, size_t size, void *argument)
{
    struct job *job = argument;
    struct tables tables;
    if (!job->inside && library->dlpi_adds != job->loads) {
        job->result = -EAGAIN;
    } else if (has_headers(library) &&
               (!job->inside || holds(library, (uintptr_t)job->inside, 1)) &&
               read_tables(library, &tables)) {
        redirect_slots(library, &tables.symbols, tables.data, tables.nameless, job);
        redirect_slots(library, &tables.symbols, tables.calls, 0, job);
    }
    return job->result < 0;
}

int import_slots_redirect(const void *inside, const struct import_redirect *redirects, size_t count)
{
    struct job job = {.redirects = redirects, .count = count, .inside = inside};
    if (!inside)
        return -EINVAL;
    dl_iterate_phdr(redirect_imports, &job);
    return job.result;
}

static int count_loads(struct dl_phdr_info *library, size_t size, void *loads)
{
    *(unsigned long long *)loads = library->dlpi_adds;
    return 1;
}

/* A library is listed before it is relocated. dladdr() waits for the lock that dlopen() holds. */
int import_slots_redirect_all(const struct import_redirect *redirects, size_t count)
{
    struct job job = {.redirects = redirects, .count = count};
    dl_iterate_phdr(count_loads, &job.loads);
    dladdr(&job, &(Dl_info){0});
    dl_iterate_phdr(redirect_imports, &job);
    return job.result;
}

/* The linker adds the library's base to a symbol's value, so a value may lead anywhere. */
static int redirect_export(struct dl_phdr_info *library, size_t size, void *argument)
{
    struct job *job = argument;
    const struct import_redirect *redirect = job->redirects;
    if (!has_headers(library) || !holds(library, (uintptr_t)redirect->original, 1))
        return 0;

    const struct source memory = source_of_memory(0, UINTPTR_MAX);
    struct mapping mapping;
    struct tables tables;
    if (!read_tables(library, &tables) ||
        !elf_read_mapping(&memory, (uintptr_t)library->dlpi_phdr, library->dlpi_phnum,
                          library->dlpi_addr, &mapping))
        return 1;
    const struct symbol_table table = elf_loaded_symbols(&memory, &mapping);
    const uintptr_t from = (uintptr_t)redirect->original - library->dlpi_addr;
    const uintptr_t to = (uintptr_t)redirect->replacement - library->dlpi_addr;
    for (size_t i = 0; i < table.count && (job->result == 0 || job->result == -ENOENT); i++) {
        const Elf64_Sym *symbol = (const Elf64_Sym *)table.symbols + i;
        if ((symbol->st_value == from || symbol->st_value == to) && symbol->st_shndx != SHN_UNDEF &&
            is_named(&table, symbol, redirect->name))
            job->result = replace_word(library, (uintptr_t)&symbol->st_value, from, to);
    }
    return 1;
}

int import_slots_redirect_exports(const struct import_redirect *redirects, size_t count)
{
    struct job job = {0};
    for (size_t i = 0; i < count && job.result == 0; i++) {
        job = (struct job){.redirects = &redirects[i], .count = 1, .result = -ENOENT};
        dl_iterate_phdr(redirect_export, &job);
    }
    return job.result;
}

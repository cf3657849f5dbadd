#include "stacks/native/elf_mapping.h"

#include "arch/memory.h"
#include "jvmpulse/util.h"

#include <elf.h>

#define MAX_SEGMENTS 64
#define MAX_NOTES_SIZE 4096

static uint64_t round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static bool set_mark(const struct source *memory, uint64_t address, uint64_t size,
                     struct mapping *mapping)
{
    struct library_mark mark = {.address = address - mapping->bias,
                                .size = (uint16_t)JP_MIN(size, LIBRARY_MARK_SIZE)};
    if (size == 0 || !source_read(memory, address, mark.size, mark.bytes))
        return false;
    mapping->mark = mark;
    return true;
}

static void find_build_id(const struct source *memory, const Elf64_Phdr *notes,
                          struct mapping *mapping)
{
    struct reader in;
    reader_open(&in, memory, mapping->bias + notes->p_vaddr);
    reader_limit(&in, JP_MIN(notes->p_filesz, MAX_NOTES_SIZE));
    while (reader_has_more(&in)) {
        const uint64_t owner_size = reader_unsigned(&in, 4);
        const uint64_t size = reader_unsigned(&in, 4);
        const uint64_t type = reader_unsigned(&in, 4);
        reader_skip(&in, round_up(owner_size, 4));
        const uint64_t content = in.at;
        reader_skip(&in, round_up(size, 4));
        if (!in.failed && type == NT_GNU_BUILD_ID && owner_size == sizeof(ELF_NOTE_GNU) &&
            set_mark(memory, content, size, mapping))
            mapping->mark.is_build_id = true;
    }
}

static void add_segment(const Elf64_Phdr *segment, struct mapping *mapping)
{
    const uintptr_t start = mapping->bias + segment->p_vaddr;
    const uintptr_t file_end = start + segment->p_filesz;
    if (!mapping->end) {
        mapping->start = start - start % MEMORY_PAGE;
        mapping->first_segment_end = round_up(file_end, MEMORY_PAGE);
    }
    mapping->end = start + segment->p_memsz;
    if (mapping->eh_frame_header >= start && mapping->eh_frame_header < file_end &&
        segment->p_flags & PF_R) {
        mapping->tables_start = start;
        mapping->tables_end = file_end;
    }
}

bool elf_read_mapping(const struct source *memory, uint64_t headers, size_t count, uintptr_t bias,
                      struct mapping *mapping)
{
    Elf64_Phdr segments[MAX_SEGMENTS];
    count = JP_MIN(count, MAX_SEGMENTS);
    if (count == 0 || !source_read(memory, headers, count * sizeof(*segments), segments))
        return false;

    *mapping = (struct mapping){.bias = bias};
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        const uintptr_t start = bias + segment->p_vaddr;
        if (segment->p_type == PT_NOTE)
            find_build_id(memory, segment, mapping);
        if (segment->p_type == PT_DYNAMIC)
            mapping->dynamic_section = start;
        if (segment->p_type == PT_GNU_EH_FRAME) {
            mapping->eh_frame_header = start;
            /* The index's last rows move with nearly every change to the code. */
            const uint64_t size = JP_MIN(segment->p_filesz, LIBRARY_MARK_SIZE);
            if (!mapping->mark.is_build_id)
                set_mark(memory, start + segment->p_filesz - size, size, mapping);
        }
    }
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_LOAD)
            add_segment(segment, mapping);
    }
    if (!mapping->mark.size)
        set_mark(memory, mapping->start + offsetof(Elf64_Ehdr, e_entry), LIBRARY_MARK_SIZE,
                 mapping);
    return mapping->start < mapping->end;
}

#include "profilers/metrics/address_space.h"

#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* An entry of pagemap. The page of zeros, which is not in RSS, is present but not exclusive. */
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_OF_FILE (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

enum {
    MAPPINGS_MAX = 1 << 18,
    BLOCK_PAGES = 512
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static enum mapping_kind kind_of(const char *access, const char *name)
{
    if (starts_with(name, "/anon_hugepage") || strstr(name, "java_heap.hugetlb"))
        return MAPPING_OTHER;
    if (access[3] == 's') {
        if (strstr(name, "java_heap"))
            return MAPPING_ZGC_HEAP;
        const bool is_memory = starts_with(name, "/dev/shm/") || starts_with(name, "/memfd:") ||
                               starts_with(name, "/SYSV") || starts_with(name, "/dev/zero");
        return is_memory ? MAPPING_SHARED_MEMORY : MAPPING_OTHER;
    }
    if (*name == '/')
        return access[0] == 'r' && (access[1] == 'w' || access[2] != 'x') ? MAPPING_PRIVATE_FILE
                                                                          : MAPPING_OTHER;
    if (starts_with(name, "[heap]"))
        return MAPPING_BREAK;
    if (starts_with(name, "[stack]"))
        return MAPPING_FIRST_STACK;
    if (starts_with(name, "[v"))
        return MAPPING_OTHER;
    return access[0] == 'r' ? MAPPING_ANONYMOUS : MAPPING_INACCESSIBLE;
}

/* A line is "begin-end access offset device inode name". */
static bool parse_mapping(char *line, struct mapping *out)
{
    out->range.begin = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    out->range.end = strtoull(line + 1, &line, 16);
    const char *access = line + strspn(line, " ");
    const char *name = access;
    for (int field = 0; field < 4; field++) {
        name += strcspn(name, " ");
        name += strspn(name, " ");
    }
    if (strcspn(access, " ") != 4)
        return false;
    out->kind = kind_of(access, name);
    return true;
}

static int read_mappings(struct jp_buffer *mappings)
{
    FILE *file = fopen("/proc/self/maps", "re");
    if (!file)
        return -errno;
    JP_AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    uintptr_t covered = 0;
    while (JP_LENGTH(*mappings, struct mapping) < MAPPINGS_MAX &&
           getline(&line, &capacity, file) > 0) {
        struct mapping mapping;
        if (!parse_mapping(line, &mapping) || mapping.range.end <= covered)
            continue;
        /* A mapping that changes between two reads may come again. */
        mapping.range.begin = JP_MAX(mapping.range.begin, covered);
        covered = mapping.range.end;
        jp_buffer_append(mappings, &mapping, sizeof mapping);
    }
    const bool is_whole = feof(file);
    fclose(file);
    return is_whole && !mappings->failed ? 0 : -ENOMEM;
}

static int read_entries(const struct address_space *space, uintptr_t address, size_t count,
                        uint64_t *out)
{
    return read_at(space->pagemap, (off_t)(address / space->page_size * sizeof *out),
                   count * sizeof *out, out);
}

int address_space_open(struct address_space *space)
{
    *space = (struct address_space){
        .pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC),
        .page_size = (size_t)sysconf(_SC_PAGESIZE),
    };
    if (space->pagemap < 0)
        return -errno;
    /* Linux before 4.2 calls no page exclusive, not even that of the running stack. */
    uint64_t entry = 0;
    const int error = read_entries(space, (uintptr_t)&entry, 1, &entry);
    if (error || !(entry & PAGE_PRESENT))
        return error ? error : -ENOTSUP;
    space->own_page = entry & (PAGE_PRESENT | PAGE_EXCLUSIVE);
    return read_mappings(&space->mappings);
}

void address_space_close(struct address_space *space)
{
    if (space->pagemap >= 0)
        close(space->pagemap);
    jp_buffer_free(&space->mappings);
}

static int compare_with_mapping(const void *address, const void *mapping)
{
    const struct address_range range = ((const struct mapping *)mapping)->range;
    const uintptr_t wanted = *(const uintptr_t *)address;
    return wanted < range.begin ? -1 : wanted >= range.end;
}

const struct mapping *address_space_find(const struct address_space *space, uintptr_t address)
{
    return bsearch(&address, space->mappings.data, JP_LENGTH(space->mappings, struct mapping),
                   sizeof(struct mapping), compare_with_mapping);
}

static bool has_bits(uint64_t entry, uint64_t wanted)
{
    return (entry & (wanted | PAGE_OF_FILE)) == wanted;
}

static bool page_counts(const struct address_space *space, uintptr_t address, uint64_t wanted)
{
    uint64_t entry = 0;
    return read_entries(space, address, 1, &entry) == 0 && has_bits(entry, wanted);
}

static void mark(uint64_t *marks, size_t first, size_t count)
{
    for (size_t page = first, end = first + count; marks && page < end;) {
        const size_t bits = JP_MIN(64 - page % 64, end - page);
        marks[page / 64] |= UINT64_MAX >> (64 - bits) << page % 64;
        page += bits;
    }
}

static int64_t count_pages(struct address_space *space, struct address_range range, uint64_t wanted,
                           uint64_t *marks)
{
    const size_t page_size = space->page_size;
    const size_t total = range_size(range) / page_size;
    size_t found = 0;
    if (marks)
        memset(marks, 0, (total + 63) / 64 * sizeof *marks);
    for (size_t first = 0, count; first < total && !space->failed; first += count) {
        const uintptr_t address = range.begin + first * page_size;
        count = JP_MIN(total - first, BLOCK_PAGES - address / page_size % BLOCK_PAGES);
        if (space->skims && count == BLOCK_PAGES && page_counts(space, address, wanted) &&
            page_counts(space, address + (count - 1) * page_size, wanted)) {
            space->has_skimmed = true;
            found += count;
            mark(marks, first, count);
            continue;
        }
        uint64_t entries[BLOCK_PAGES];
        space->failed = read_entries(space, address, count, entries);
        for (size_t i = 0; i < count && !space->failed; i++) {
            if (has_bits(entries[i], wanted)) {
                found++;
                mark(marks, first + i, 1);
            }
        }
    }
    return (int64_t)(found * page_size);
}

int64_t address_space_anonymous(struct address_space *space, struct address_range range)
{
    return count_pages(space, range, space->own_page, NULL);
}

int64_t address_space_shared(struct address_space *space, struct address_range range)
{
    return count_pages(space, range, PAGE_PRESENT | PAGE_OF_FILE, NULL);
}

int64_t address_space_mark(struct address_space *space, struct address_range range, uint64_t *pages)
{
    return count_pages(space, range, space->own_page, pages);
}

#include "profilers/metrics/glibc_malloc.h"

#include "arch/memory.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>

#define WORD sizeof(uintptr_t)

/* Every arena but the main one grows by heaps of this size and alignment. */
#define HEAP_SIZE ((uintptr_t)64 << 20)

enum {
    FAST_BINS = 10,
    BINS = 127,
    ARENA_WORDS = 280,
    CHUNK_FLAGS = 7,
    CHUNK_IS_MAPPED = 2,
    SMALLEST_CHUNK = 32,
    ATTEMPTS = 3,
    PAGES_AT_ONCE = 16384,
    PAGES_TO_SEARCH = 512
};

/* malloc_chunk. Only a free one has the links. */
struct chunk {
    uintptr_t size_before;
    uintptr_t size;
    uintptr_t next;
    uintptr_t previous;
};

/* The start of heap_info. */
struct heap_info {
    uintptr_t arena;
    uintptr_t previous;
    uintptr_t size;
    uintptr_t accessible_size;
};

struct heap {
    struct address_range range;
    uintptr_t arena; /* In the first heap of an arena other than the main one; otherwise 0. */
    uint64_t *pages;
};

/* Where the main arena has its bins, or 0. */
static uintptr_t main_bins;

/* A bin is the two links of a chunk that has no other part. */
static uintptr_t bin_as_chunk(uintptr_t bin)
{
    return bin - offsetof(struct chunk, next);
}

/* The fields before the bins differ among releases. But the last bin is never used, so it is empty.
 */
static uintptr_t find_bins(struct address_range range)
{
    const size_t before_last = (BINS - 1) * 2 * WORD;
    for (uintptr_t at = (range.end - 2 * WORD) / WORD * WORD; at >= range.begin + before_last;
         at -= WORD)
        if (memory_word(at) == bin_as_chunk(at) && memory_word(at + WORD) == bin_as_chunk(at))
            return at - before_last;
    return 0;
}

static int search_libc(struct dl_phdr_info *library, size_t size, void *unused)
{
    const uintptr_t literal = (uintptr_t)gnu_get_libc_version();
    struct address_range data = {0};
    bool is_libc = false;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &library->dlpi_phdr[i];
        const uintptr_t begin = library->dlpi_addr + header->p_vaddr;
        is_libc |= header->p_type == PT_LOAD && literal - begin < header->p_memsz;
        if (header->p_type == PT_LOAD && header->p_flags & PF_W)
            data = (struct address_range){begin, begin + header->p_filesz};
    }
    if (is_libc && data.begin)
        main_bins = find_bins(data);
    return is_libc;
}

void glibc_malloc_locate(void)
{
    dl_iterate_phdr(search_libc, NULL);
}

static void add_heap(struct glibc_malloc *found, struct address_range range, uintptr_t arena)
{
    const size_t pages = range_size(range) / found->space->page_size;
    const struct heap heap = {range, arena, malloc((pages / 64 + 1) * sizeof(uint64_t))};
    if (heap.pages && jp_buffer_reserve(&found->heaps, sizeof heap)) {
        found->arena_bytes += address_space_mark(found->space, range, heap.pages);
        jp_buffer_append(&found->heaps, &heap, sizeof heap);
    } else {
        free(heap.pages);
        found->space->failed = true;
    }
}

/* An arena lies right after the header of its first heap. */
static bool read_heap_info(uintptr_t address, struct heap_info *out)
{
    return memory_copy(address, sizeof *out, out) == 0 && out->arena % HEAP_SIZE >= sizeof *out &&
           out->arena % HEAP_SIZE <= 4 * sizeof *out && out->previous % HEAP_SIZE == 0 &&
           (out->previous == 0) == (out->arena - address < HEAP_SIZE) && out->size > 0 &&
           out->size <= out->accessible_size && out->accessible_size <= HEAP_SIZE &&
           out->accessible_size % MEMORY_PAGE == 0;
}

/* The size of the block that has its own mapping from this page on, or 0. */
static size_t mapped_block_size(uintptr_t page, size_t page_size)
{
    const uintptr_t size = memory_word(page + offsetof(struct chunk, size));
    return size % page_size == CHUNK_IS_MAPPED && memory_word(page) == 0 ? size - CHUNK_IS_MAPPED
                                                                         : 0;
}

/*
 * The kernel merges a block's mapping with its neighbours, so any page may start one. Only resident
 * pages are read, so it skims only within a block that it knows.
 */
static int64_t add_blocks(struct glibc_malloc *found, struct address_range range)
{
    const size_t page_size = found->space->page_size;
    const bool may_skim = found->space->skims;
    uintptr_t block_end = 0;
    int64_t rest = 0;
    for (uintptr_t first = range.begin, end; first < range.end; first = end) {
        uint64_t pages[PAGES_AT_ONCE / 64];
        const bool is_in_block = first < block_end;
        const size_t step = (is_in_block ? PAGES_AT_ONCE : PAGES_TO_SEARCH) * page_size;
        end = JP_MIN(first / step * step + step, is_in_block ? block_end : range.end);
        const size_t count = (end - first) / page_size;
        const struct address_range stretch = {first, end};
        found->space->skims = may_skim && is_in_block;
        const int64_t resident = address_space_mark(found->space, stretch, pages);
        found->space->skims = may_skim;
        if (!resident)
            continue;
        for (size_t i = 0; i < count; i++) {
            const uintptr_t page = first + i * page_size;
            if (!page_is_marked(pages, i))
                continue;
            const size_t size = page < block_end ? 0 : mapped_block_size(page, page_size);
            if (size > 0 && size <= range.end - page)
                block_end = page + size;
            *(page < block_end ? &found->block_bytes : &rest) += (int64_t)page_size;
        }
    }
    return rest;
}

int64_t glibc_malloc_add(struct glibc_malloc *found, struct mapping mapping)
{
    if (mapping.kind == MAPPING_BREAK) {
        add_heap(found, mapping.range, 0);
        return 0;
    }
    int64_t rest = 0;
    struct address_range left = mapping.range;
    for (uintptr_t at = (left.begin + HEAP_SIZE - 1) / HEAP_SIZE * HEAP_SIZE; at < left.end;
         at += HEAP_SIZE) {
        struct heap_info info;
        if (!read_heap_info(at, &info))
            continue;
        const uintptr_t end = JP_MIN(at + info.accessible_size, left.end);
        rest += add_blocks(found, (struct address_range){left.begin, at});
        add_heap(found, (struct address_range){at, end}, info.previous ? 0 : info.arena);
        left.begin = end;
    }
    return rest + add_blocks(found, left);
}

/* The free lists. They change while they are read, so a list whose links disagree is read again. */

struct walk {
    const struct glibc_malloc *found;
    const struct heap *latest;
    size_t chunks_left;
};

static int compare_with_heap(const void *address, const void *heap)
{
    const struct address_range range = ((const struct heap *)heap)->range;
    const uintptr_t wanted = *(const uintptr_t *)address;
    return wanted < range.begin ? -1 : wanted >= range.end;
}

static const struct heap *heap_of(struct walk *walk, uintptr_t address)
{
    if (!walk->latest || !range_holds(walk->latest->range, address))
        walk->latest =
            bsearch(&address, walk->found->heaps.data, JP_LENGTH(walk->found->heaps, struct heap),
                    sizeof(struct heap), compare_with_heap);
    return walk->latest;
}

/* A chunk outside the heaps that were added has no resident byte that was counted. */
static int64_t resident_part(struct walk *walk, uintptr_t address, size_t size)
{
    const struct heap *heap = heap_of(walk, address);
    if (!heap)
        return 0;
    const size_t page_size = walk->found->space->page_size;
    const size_t begin = address - heap->range.begin;
    const size_t end = begin + JP_MIN(size, heap->range.end - address);
    size_t bytes = 0;
    for (size_t page = begin / page_size; page * page_size < end; page++)
        if (page_is_marked(heap->pages, page))
            bytes += JP_MIN(end, (page + 1) * page_size) - JP_MAX(begin, page * page_size);
    return (int64_t)bytes;
}

static bool read_chunk(struct walk *walk, uintptr_t address, struct chunk *out)
{
    if (walk->chunks_left == 0)
        return false;
    walk->chunks_left--;
    if (address % (2 * WORD) != 0 || memory_copy(address, sizeof *out, out) != 0)
        return false;
    out->size &= ~(uintptr_t)CHUNK_FLAGS;
    return out->size >= SMALLEST_CHUNK;
}

/* These two tell whether they have reached the list's end. */
static bool walk_bin(struct walk *walk, uintptr_t bin, int64_t *bytes)
{
    uintptr_t previous = bin_as_chunk(bin);
    for (uintptr_t at = memory_word(bin); at != bin_as_chunk(bin);) {
        struct chunk chunk;
        if (!read_chunk(walk, at, &chunk) || chunk.previous != previous)
            return false;
        *bytes += resident_part(walk, at, chunk.size);
        previous = at;
        at = chunk.next;
    }
    return true;
}

/* Its chunks have one size. From glibc 2.32, a link is mixed with the address where it stands. */
static bool walk_fast_bin(struct walk *walk, uintptr_t bin, int64_t *bytes)
{
    size_t size = 0;
    uintptr_t landmark = 0; /* Reuse meanwhile can lead the walk round in a circle. */
    size_t steps = 0;
    for (uintptr_t at = memory_word(bin); at;) {
        struct chunk chunk;
        if (at == landmark || !read_chunk(walk, at, &chunk) || (size && chunk.size != size))
            return false;
        steps++;
        if ((steps & (steps - 1)) == 0)
            landmark = at;
        size = chunk.size;
        *bytes += resident_part(walk, at, size);
        const bool is_plain = !chunk.next || heap_of(walk, chunk.next);
        at = is_plain ? chunk.next : chunk.next ^ (at + offsetof(struct chunk, next)) >> 12;
    }
    return true;
}

static int64_t walk_list(struct walk *walk, uintptr_t bin,
                         bool (*walk_once)(struct walk *, uintptr_t, int64_t *))
{
    int64_t most = 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int64_t bytes = 0;
        if (walk_once(walk, bin, &bytes))
            return bytes;
        most = JP_MAX(most, bytes);
    }
    return most;
}

/* Before the bins come the fast bins, the top chunk and one more word. */
static int64_t walk_arena(struct walk *walk, uintptr_t bins, size_t fast_bins)
{
    const uintptr_t top = memory_word(bins - 2 * WORD);
    int64_t bytes = resident_part(
        walk, top, memory_word(top + offsetof(struct chunk, size)) & ~(uintptr_t)CHUNK_FLAGS);
    for (size_t i = 0; i < fast_bins; i++)
        bytes += walk_list(walk, bins - (3 + i) * WORD, walk_fast_bin);
    for (size_t i = 0; i < BINS; i++)
        bytes += walk_list(walk, bins + i * 2 * WORD, walk_bin);
    return bytes;
}

int64_t glibc_malloc_free_bytes(const struct glibc_malloc *found, size_t chunks_max)
{
    if (!main_bins)
        return -ENOTSUP;
    struct walk walk = {found, NULL, chunks_max};
    size_t fast_bins = FAST_BINS;
    int64_t bytes = 0;
    for (size_t i = 0; i < JP_LENGTH(found->heaps, struct heap); i++) {
        const uintptr_t arena = JP_ITEMS(found->heaps, struct heap)[i].arena;
        if (!arena)
            continue;
        const uintptr_t bins = find_bins((struct address_range){arena, arena + ARENA_WORDS * WORD});
        if (!bins) /* It is being made. */
            continue;
        /* A glibc without fast bins has no room for them. */
        fast_bins = bins - arena > (FAST_BINS + 2) * WORD ? FAST_BINS : 0;
        bytes += walk_arena(&walk, bins, fast_bins);
    }
    bytes += walk_arena(&walk, main_bins, fast_bins);
    return walk.chunks_left ? bytes : -E2BIG;
}

void glibc_malloc_end(struct glibc_malloc *found)
{
    for (size_t i = 0; i < JP_LENGTH(found->heaps, struct heap); i++)
        free(JP_ITEMS(found->heaps, struct heap)[i].pages);
    jp_buffer_free(&found->heaps);
}

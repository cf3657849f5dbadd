/*
 * HotSpot's exported tables give the heap, the code cache and the card table. They say nothing of
 * the metaspace or of a collector's other tables, so those are recognised by their shapes.
 */
#include "profilers/metrics/jvm_regions.h"

#include "arch/memory.h"
#include "jvm/jvm.h"
#include "jvm/vm_structs.h"

#define WORD sizeof(uintptr_t)

enum {
    REGIONS_MAX = 64,
    CODE_HEAPS_MAX = 4,
    METASPACE_LISTS =
        2, /* One for classes, if their pointers are compressed, and one for the rest. */
    METASPACE_NODES_MAX = 16384,
    MARK_STACK_SIZE = 32 << 20, /* It does not depend on the heap's. */
    SMALLEST_TABLE = 16 * 1024,
    /* How far into an object the search reads, since it knows no object's size. */
    HEAP_WORDS = 512,
    LINK_WORDS = 40,
    MEMBER_WORDS = 160,
    FIRST_ELASTIC_METASPACE = 16,
    FIRST_RELEASE_WITH_ONE_ZGC = 24
};

/* These stay as long as the JVM. */
static struct region {
    enum jvm_use use;
    struct address_range range;
} regions[REGIONS_MAX];
static size_t region_count;
static uintptr_t metaspace_heads[METASPACE_LISTS]; /* Where each list points to its first node. */
static size_t metaspace_count;
static int heap_views = 1;

struct search {
    const struct address_space *space;
    struct libjvm_ranges libjvm;
    size_t heap_size;
};

static uintptr_t word_at(uintptr_t object, size_t index)
{
    return memory_word(object + index * WORD);
}

/* The address of a member that the tables describe, or 0. */
static uintptr_t member(uintptr_t object, const char *type, const char *field)
{
    const int offset = vm_offset(type, field);
    return object && offset >= 0 ? object + (uintptr_t)offset : 0;
}

static uintptr_t static_word(const char *type, const char *field)
{
    return memory_word((uintptr_t)vm_static(type, field));
}

static bool overlap(struct address_range a, struct address_range b)
{
    return a.begin < b.end && b.begin < a.end;
}

static void add_region(enum jvm_use use, struct address_range range)
{
    for (size_t i = 0; i < region_count; i++)
        if (overlap(regions[i].range, range))
            return;
    if (range.begin && range.begin < range.end && region_count < REGIONS_MAX)
        regions[region_count++] = (struct region){use, range};
}

/* HotSpot's MemRegion. */
static struct address_range read_words_range(uintptr_t at)
{
    const uintptr_t begin = word_at(at, 0);
    return (struct address_range){begin, begin + word_at(at, 1) * WORD};
}

/* The first two words of a VirtualSpace. */
static struct address_range read_boundaries(uintptr_t at)
{
    return (struct address_range){word_at(at, 0), word_at(at, 1)};
}

static void locate_code(void)
{
    const uintptr_t list = static_word("CodeCache", "_heaps");
    const uintptr_t length =
        member(list, "GrowableArrayBase", "_len") | member(list, "GenericGrowableArray", "_len");
    const uintptr_t heaps = list ? memory_word(member(list, "GrowableArray<int>", "_data"))
                                 : (uintptr_t)vm_static("CodeCache", "_heap");
    const size_t count = list ? memory_unsigned(length, sizeof(int)) : 1;
    for (size_t i = 0; i < JP_MIN(count, CODE_HEAPS_MAX); i++) {
        add_region(JVM_CODE, read_boundaries(member(word_at(heaps, i), "CodeHeap", "_memory")));
        add_region(JVM_CODE, read_boundaries(member(word_at(heaps, i), "CodeHeap", "_segmap")));
    }
}

/* The metaspace: lists of VirtualSpaceNode, each of which starts with the address of the next. */

/* The node's ReservedSpace starts with a base and a size. */
static struct address_range node_range(uintptr_t node)
{
    const size_t at = jvm_version() >= FIRST_ELASTIC_METASPACE ? 1 : jvm_version() >= 11 ? 2 : 3;
    const uintptr_t begin = word_at(node, at);
    const struct address_range range = {begin, begin + word_at(node, at + 1)};
    const bool is_sound =
        begin && (range.begin | range.end) % MEMORY_PAGE == 0 && range.begin < range.end;
    return is_sound ? range : (struct address_range){0};
}

static bool has_name(const struct search *search, uintptr_t object, const char *wanted)
{
    char name[32];
    const uintptr_t text = word_at(object, 0);
    return range_holds(search->libjvm.image, text) &&
           memory_copy(text, strlen(wanted) + 1, name) == 0 &&
           memcmp(name, wanted, strlen(wanted) + 1) == 0;
}

/* A MetaspaceContext starts with its name and its list; that with a vtable, the name and a node. */
static uintptr_t elastic_head(const struct search *search, uintptr_t context)
{
    if (!has_name(search, context, "non-class-space") && !has_name(search, context, "class-space"))
        return 0;
    const uintptr_t list = word_at(context, 1);
    return word_at(list, 1) == word_at(context, 0) ? list + 2 * WORD : 0;
}

/* The older VirtualSpaceList has no name, but its totals must be those of its nodes. */
static uintptr_t older_head(uintptr_t list)
{
    enum {
        RESERVED_WORDS = 3,
        NODE_COUNT = 5
    };
    const size_t count = word_at(list, NODE_COUNT);
    if (count == 0 || count > METASPACE_NODES_MAX)
        return 0;
    size_t reserved = 0;
    uintptr_t node = word_at(list, 0);
    for (size_t i = 0; i < count; i++, node = word_at(node, 0)) {
        const size_t size = range_size(node_range(node));
        if (size == 0)
            return 0;
        reserved += size;
    }
    return !node && reserved == word_at(list, RESERVED_WORDS) * WORD ? list : 0;
}

static bool is_mapped_object(const struct search *search, uintptr_t address)
{
    if (!libjvm_may_have_allocated(&search->libjvm, address))
        return false;
    for (size_t i = 0; i < region_count; i++)
        if (range_holds(regions[i].range, address))
            return false;
    const struct mapping *mapping = address_space_find(search->space, address);
    return mapping && (mapping->kind == MAPPING_ANONYMOUS || mapping->kind == MAPPING_BREAK);
}

static bool take_metaspace(void *context, uintptr_t object)
{
    const struct search *search = context;
    if (!is_mapped_object(search, object))
        return false;
    const uintptr_t head = jvm_version() >= FIRST_ELASTIC_METASPACE ? elastic_head(search, object)
                                                                    : older_head(object);
    if (head && head != metaspace_heads[0])
        metaspace_heads[metaspace_count++] = head;
    return metaspace_count == METASPACE_LISTS;
}

/* Nodes come and go. One that is freed meanwhile ends the list early, or gives a former range. */
static void visit_metaspace(void (*visit)(void *, enum jvm_use, struct address_range),
                            void *context)
{
    for (size_t i = 0; i < metaspace_count; i++) {
        uintptr_t node = memory_word(metaspace_heads[i]);
        for (int n = 0; n < METASPACE_NODES_MAX; n++, node = word_at(node, 0)) {
            const struct address_range range = node_range(node);
            if (!range.begin)
                break;
            visit(context, JVM_METASPACE, range);
        }
    }
}

/* The collector's tables. */

struct overlap_check {
    struct address_range range;
    bool found;
};

static void check_overlap(void *context, enum jvm_use use, struct address_range range)
{
    struct overlap_check *check = context;
    check->found |= overlap(check->range, range);
}

/* A table is anonymous memory without a gap, and smaller than the heap that it describes. */
static void add_table(const struct search *search, struct address_range range)
{
    if (range.begin % MEMORY_PAGE != 0 || range.end <= range.begin ||
        range_size(range) < SMALLEST_TABLE ||
        range_size(range) > search->heap_size / 8 + MARK_STACK_SIZE)
        return;
    for (uintptr_t at = range.begin; at < range.end;) {
        const struct mapping *mapping = address_space_find(search->space, at);
        if (!mapping ||
            (mapping->kind != MAPPING_ANONYMOUS && mapping->kind != MAPPING_INACCESSIBLE))
            return;
        at = mapping->range.end;
    }
    struct overlap_check check = {range, false};
    visit_metaspace(check_overlap, &check);
    if (!check.found)
        add_region(JVM_GC, range);
}

static void locate_card_table(const struct search *search, uintptr_t heap)
{
    const char *type = jvm_version() == 8 ? "CardTableModRefBS" : "CardTable";
    const uintptr_t table = jvm_version() == 8
                                ? memory_word(member(heap, "CollectedHeap", "_barrier_set"))
                                : memory_word(member(static_word("BarrierSet", "_barrier_set"),
                                                     "CardTableBarrierSet", "_card_table"));
    /* Not every collector's barrier has a card table. */
    if (range_size(read_words_range(member(table, type, "_whole_heap"))) != search->heap_size)
        return;
    const uintptr_t begin = memory_word(member(table, type, "_byte_map"));
    const size_t size = memory_word(member(table, type, "_byte_map_size"));
    add_table(search, (struct address_range){begin, begin + size});
}

/* Whether the words are those of an object that describes a reservation, and which. */
static struct address_range described_range(const uintptr_t *words)
{
    const struct address_range boundaries = {words[0], words[1]};
    /* VirtualSpace and PSVirtualSpace go on with the committed part. */
    const bool is_space = words[0] <= words[2] && words[2] <= words[3] && words[3] <= words[1];
    /* G1PageBasedVirtualSpace goes on with the size of its tail, and that of a page. */
    const bool is_paged = words[2] < words[3] && words[3] >= MEMORY_PAGE &&
                          (words[3] & (words[3] - 1)) == 0 && words[0] % words[3] == 0;
    if (words[1] % MEMORY_PAGE == 0 && words[0] < words[1] && (is_space || is_paged))
        return boundaries;
    return (struct address_range){0};
}

/* Two MemRegions in a row, with one or two bits for each word of the heap. */
static void locate_shenandoah_bitmaps(const struct search *search, uintptr_t heap)
{
    for (uintptr_t at = heap; at < heap + HEAP_WORDS * WORD; at += WORD) {
        const struct address_range first = read_words_range(at);
        const struct address_range second = read_words_range(at + 2 * WORD);
        if (range_size(first) == range_size(second) && !overlap(first, second) &&
            range_size(first) >= search->heap_size / 64) {
            add_table(search, first);
            add_table(search, second);
        }
    }
}

/* Looks for tables in up to `count` words of an object. Returns how many it has put in `words`. */
static size_t search_object(const struct search *search, uintptr_t object, size_t count,
                            uintptr_t *words)
{
    enum {
        SHAPE_WORDS = 4
    };
    if (!is_mapped_object(search, object))
        return 0;
    count = JP_MIN(count, (address_space_find(search->space, object)->range.end - object) / WORD);
    if (memory_copy(object, count * WORD, words) != 0)
        return 0;
    for (size_t i = 0; i + SHAPE_WORDS <= count; i++)
        if (words[i] && words[i] % MEMORY_PAGE == 0)
            add_table(search, described_range(&words[i]));
    return count;
}

static bool search_member(void *search, uintptr_t object)
{
    uintptr_t words[MEMBER_WORDS];
    search_object(search, object, MEMBER_WORDS, words);
    return false;
}

/* A table's description is at most two pointers away from the CollectedHeap. */
static void search_heap(struct search *search, uintptr_t heap)
{
    uintptr_t own[HEAP_WORDS];
    const size_t count = search_object(search, heap, HEAP_WORDS, own);
    for (size_t i = 0; i < count; i++) {
        uintptr_t links[LINK_WORDS];
        const size_t link_count = search_object(search, own[i], LINK_WORDS, links);
        for (size_t j = 0; j < link_count; j++)
            search_member(search, links[j]);
    }
}

void jvm_regions_locate(const struct address_space *space)
{
    struct search search = {.space = space};
    const uintptr_t heap = static_word("Universe", "_collectedHeap");
    const bool is_z = jvm_flag_is_on("UseZGC");
    if (is_z && jvm_version() < FIRST_RELEASE_WITH_ONE_ZGC && !jvm_flag_is_on("ZGenerational"))
        heap_views = 3;
    const struct address_range reserved =
        read_words_range(member(heap, "CollectedHeap", "_reserved"));
    if (!is_z)
        add_region(JVM_HEAP, reserved);
    locate_code();
    if (!libjvm_locate(&search.libjvm))
        return;
    libjvm_scan(&search.libjvm, 0, take_metaspace, &search);
    if (is_z) /* Most of its tables come from malloc. */
        return;
    search.heap_size = range_size(reserved);
    locate_card_table(&search, heap);
    search_heap(&search, heap);
    if (jvm_flag_is_on("UseShenandoahGC"))
        locate_shenandoah_bitmaps(&search, heap);
    /* These two keep their bitmaps in static variables. */
    if (jvm_flag_is_on("UseParallelGC") || jvm_flag_is_on("UseConcMarkSweepGC"))
        libjvm_scan(&search.libjvm, 0, search_member, &search);
}

void jvm_regions_visit(void (*visit)(void *context, enum jvm_use use, struct address_range range),
                       void *context)
{
    for (size_t i = 0; i < region_count; i++)
        visit(context, regions[i].use, regions[i].range);
    visit_metaspace(visit, context);
}

int jvm_regions_heap_views(void)
{
    return heap_views;
}

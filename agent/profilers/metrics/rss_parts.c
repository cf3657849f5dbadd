/*
 * A reading first skims the pages, which can only count too many. The kernel's count of anonymous
 * pages then shows by how much, and if that is more than a trifle, every page is read.
 */
#include "profilers/metrics/rss_parts.h"

#include "arch/memory.h"
#include "profilers/metrics/allocator.h"
#include "profilers/metrics/glibc_malloc.h"
#include "profilers/metrics/jvm_regions.h"
#include "profilers/metrics/procfs.h"
#include "support/status.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIB (INT64_C(1) << 20)
/* A larger heap is not read page by page. It has the anonymous pages that are nowhere else. */
#define LARGEST_READ_HEAP (256 * MIB)
/* Of resident memory, page by page, in a window that must not be held up. */
#define MOST_READ_HURRIED (3072 * MIB)
/* Of accessible address space. Reading more would hold up a window for a second. */
#define MOST_READ (1024 * 1024 * MIB)

enum {
    HURRIED_CHUNKS_MAX = 50000,
    CHUNKS_MAX = 4000000
};

/* It starts as enum jvm_use does. */
enum part {
    STACKS = JVM_USES,
    MALLOC_IN_USE,
    MALLOC_RETAINED,
    MALLOC, /* In place of those two, while they cannot be told apart. */
    MAPPED_FILES,
    HEAP_ALIASES,
    OTHER,
    PARTS
};

static const char *const part_names[PARTS] = {
    [JVM_HEAP] = "heap",
    [JVM_METASPACE] = "metaspace",
    [JVM_CODE] = "code",
    [JVM_GC] = "gc",
    [STACKS] = "stacks",
    [MALLOC_IN_USE] = "mallocInUse",
    [MALLOC_RETAINED] = "mallocRetained",
    [MALLOC] = "malloc",
    [MAPPED_FILES] = "mappedFiles",
    [HEAP_ALIASES] = "heapAliases",
    [OTHER] = "other",
};

/* Addresses whose use is known. */
struct claim {
    struct address_range range;
    int part;
};

struct reading {
    struct address_space space;
    struct jp_buffer claims;
    struct glibc_malloc glibc;
    int64_t bytes[PARTS];
    bool is_known[PARTS];
    bool leaves_heap;
    char *status; /* /proc/self/status, after the pages were read. */
    int64_t anonymous_before;
    int64_t anonymous;
    int64_t heap_size;    /* Of its accessible anonymous mappings. */
    int64_t zgc_size;     /* Of all its views. */
    int64_t size_to_read; /* Of the other mappings. */
    int64_t shared_rest;  /* The resident shared memory beside ZGC's. */
};

static struct allowance for_pages = {.share = 0.00025, .most_ns = 800 * JP_NANOS_PER_MILLI};
static struct allowance for_malloc = {.share = 0.0001, .most_ns = 400 * JP_NANOS_PER_MILLI};
static bool is_located;
static enum allocator allocator;

/* What malloc had when it was last asked. Of glibc's, only `retained`. */
static struct allocator_totals totals;
static int64_t totals_read_ns; /* 0 if never. */

static void add_claim(struct reading *reading, int part, struct address_range range)
{
    const size_t page = reading->space.page_size;
    const struct claim claim = {{range.begin / page * page, (range.end + page - 1) / page * page},
                                part};
    jp_buffer_append(&reading->claims, &claim, sizeof claim);
    reading->is_known[part] = true;
}

static void claim_region(void *reading, enum jvm_use use, struct address_range range)
{
    add_claim(reading, (int)use, range);
}

/*
 * glibc keeps a thread's own data at the top of its stack, and has told the kernel of a list there.
 * Below the stack is a guard.
 */
static void claim_stack(void *context, pid_t tid, ino_t inode)
{
    struct reading *reading = context;
    uintptr_t list = 0;
    size_t size = 0;
    if (syscall(SYS_get_robust_list, tid, &list, &size) != 0)
        return;
    const struct mapping *stack = address_space_find(&reading->space, list);
    if (!stack || stack->kind != MAPPING_ANONYMOUS || tid == getpid())
        return;
    const struct mapping *guard = address_space_find(&reading->space, stack->range.begin - 1);
    if (guard && guard->kind == MAPPING_INACCESSIBLE)
        add_claim(reading, STACKS, (struct address_range){stack->range.begin, list + size});
}

static int compare_claims(const void *a, const void *b)
{
    return JP_COMPARE(((const struct claim *)a)->range.begin,
                      ((const struct claim *)b)->range.begin);
}

/* Tells of each stretch of a mapping, with the part that has claimed it or OTHER. */
static void visit_stretches(struct reading *reading,
                            void (*visit)(struct reading *, struct mapping, int part))
{
    const struct claim *claim = JP_ITEMS(reading->claims, struct claim);
    size_t left = JP_LENGTH(reading->claims, struct claim);
    for (size_t i = 0; i < JP_LENGTH(reading->space.mappings, struct mapping); i++) {
        const struct mapping mapping = JP_ITEMS(reading->space.mappings, struct mapping)[i];
        for (uintptr_t at = mapping.range.begin, end; at < mapping.range.end; at = end) {
            for (; left > 0 && claim->range.end <= at; left--)
                claim++;
            const bool is_claimed = left > 0 && claim->range.begin <= at;
            end = left == 0 ? UINTPTR_MAX : is_claimed ? claim->range.end : claim->range.begin;
            end = JP_MIN(end, mapping.range.end);
            visit(reading, (struct mapping){{at, end}, mapping.kind},
                  is_claimed ? claim->part : OTHER);
        }
    }
}

static void add_size(struct reading *reading, struct mapping stretch, int part)
{
    const int64_t size = (int64_t)range_size(stretch.range);
    if (stretch.kind == MAPPING_ZGC_HEAP)
        reading->zgc_size += size;
    else if (stretch.kind == MAPPING_ANONYMOUS && part == JVM_HEAP)
        reading->heap_size += size;
    else if (stretch.kind != MAPPING_INACCESSIBLE && stretch.kind != MAPPING_OTHER)
        reading->size_to_read += size;
}

static void add_pages(struct reading *reading, struct mapping stretch, int part)
{
    struct address_space *space = &reading->space;
    switch (stretch.kind) {
    case MAPPING_ANONYMOUS:
    case MAPPING_BREAK:
        if (part == OTHER && allocator == ALLOCATOR_GLIBC)
            reading->bytes[OTHER] += glibc_malloc_add(&reading->glibc, stretch);
        else if (part != JVM_HEAP || !reading->leaves_heap)
            reading->bytes[part] += address_space_anonymous(space, stretch.range);
        break;
    case MAPPING_FIRST_STACK:
        reading->bytes[STACKS] += address_space_anonymous(space, stretch.range);
        break;
    case MAPPING_PRIVATE_FILE:
        reading->bytes[part == JVM_HEAP ? JVM_HEAP : MAPPED_FILES] +=
            address_space_anonymous(space, stretch.range);
        break;
    case MAPPING_SHARED_MEMORY:
        if (reading->zgc_size > 0)
            reading->shared_rest += address_space_shared(space, stretch.range);
        break;
    default:
        break;
    }
}

static int claim_addresses(struct reading *reading)
{
    jvm_regions_visit(claim_region, reading);
    procfs_list_ids("/proc/self/task", claim_stack, reading);
    JP_SORT(reading->claims, struct claim, compare_claims);
    visit_stretches(reading, add_size);
    if (reading->size_to_read + reading->heap_size > MOST_READ)
        return -E2BIG;
    return reading->claims.failed ? -ENOMEM : 0;
}

static int64_t status_bytes(const char *status, const char *key)
{
    return procfs_number(status, key) * 1024;
}

static int64_t sum_parts(const struct reading *reading)
{
    int64_t sum = 0;
    for (int part = 0; part < PARTS; part++)
        sum += reading->bytes[part];
    return sum;
}

/* Returns by how much the pages that it has found exceed the kernel's count. */
static int64_t pass_over_pages(struct reading *reading)
{
    glibc_malloc_end(&reading->glibc);
    reading->glibc = (struct glibc_malloc){.space = &reading->space};
    memset(reading->bytes, 0, sizeof reading->bytes);
    reading->shared_rest = 0;
    visit_stretches(reading, add_pages);
    free(reading->status);
    reading->status = procfs_read("/proc/self", "status", NULL);
    reading->space.failed |= !reading->status;
    reading->anonymous_before = reading->anonymous;
    reading->anonymous = status_bytes(reading->status, "RssAnon");
    return sum_parts(reading) + reading->glibc.arena_bytes + reading->glibc.block_bytes -
           reading->anonymous;
}

/* False if there is no time for a true count. */
static bool read_pages(struct reading *reading, enum urgency urgency)
{
    static int64_t
        known_lag; /* Of the kernel's count, when it was last compared with every page. */
    reading->space.skims = true;
    int64_t excess = pass_over_pages(reading);
    if (!reading->space.has_skimmed || excess <= reading->anonymous / 200 + MIB + known_lag)
        return true;
    reading->space.skims = false;
    reading->leaves_heap = reading->bytes[JVM_HEAP] > LARGEST_READ_HEAP;
    const int64_t left_out = reading->leaves_heap ? reading->bytes[JVM_HEAP] : 0;
    if (urgency != ROUTINE && reading->anonymous - left_out > MOST_READ_HURRIED)
        return false;
    excess = pass_over_pages(reading);
    if (!reading->leaves_heap && reading->anonymous == reading->anonymous_before)
        known_lag = JP_MAX(excess, 0);
    return true;
}

/* False if the last totals have to stand. */
static bool read_totals(const struct reading *reading, enum urgency urgency, bool is_fatal)
{
    if (allocator != ALLOCATOR_GLIBC)
        return !is_fatal && allocator_read(&totals);
    const int64_t retained = glibc_malloc_free_bytes(
        &reading->glibc, urgency == ROUTINE ? CHUNKS_MAX : HURRIED_CHUNKS_MAX);
    if (retained >= 0)
        totals.retained = retained;
    return retained >= 0;
}

/* Returns the age of the totals in nanoseconds. */
static int64_t renew_totals(const struct reading *reading, enum urgency urgency, bool is_fatal)
{
    const int64_t now_ns = jp_monotonic_nanos();
    if (allowance_permits(&for_malloc, urgency, now_ns)) {
        const int64_t began = allowance_clock();
        if (read_totals(reading, urgency, is_fatal))
            totals_read_ns = now_ns;
        allowance_pay(&for_malloc, allowance_clock() - began);
    }
    return totals_read_ns ? now_ns - totals_read_ns : 0;
}

/* Another allocator's memory looks like any other, so it gets no more than is unexplained. */
static void divide_malloc(struct reading *reading)
{
    int64_t *bytes = reading->bytes;
    int64_t resident = reading->glibc.arena_bytes + reading->glibc.block_bytes;
    int64_t may_be_free = reading->glibc.arena_bytes;
    if (allocator != ALLOCATOR_GLIBC) {
        resident = may_be_free = JP_MIN(totals.in_use + totals.retained, bytes[OTHER]);
        bytes[OTHER] -= resident;
    }
    if (totals_read_ns) {
        bytes[MALLOC_RETAINED] = JP_MIN(totals.retained, may_be_free);
        bytes[MALLOC_IN_USE] = resident - bytes[MALLOC_RETAINED];
        reading->is_known[MALLOC_IN_USE] = reading->is_known[MALLOC_RETAINED] = true;
    } else {
        bytes[MALLOC] = resident;
        reading->is_known[MALLOC] = resident > 0;
    }
}

/* Memory that comes or goes during a reading, and up to 64 pages a thread that RSS lacks so far. */
static int64_t tolerance(const struct reading *reading)
{
    return reading->anonymous / 50 + 2 * MIB +
           procfs_number(reading->status, "Threads") * 64 * (int64_t)reading->space.page_size;
}

/* Makes the parts sum to VmRSS. False if the memory has changed too much meanwhile. */
static bool balance(struct reading *reading)
{
    int64_t *bytes = reading->bytes;
    const char *status = reading->status;
    const int64_t rss = status_bytes(status, "VmRSS");
    const int64_t anonymous = reading->anonymous;
    if (reading->leaves_heap) {
        if (llabs(anonymous - reading->anonymous_before) > tolerance(reading))
            return false;
        const int64_t unseen = JP_MIN(anonymous, reading->anonymous_before) - sum_parts(reading);
        bytes[JVM_HEAP] += JP_MAX(JP_MIN(unseen, reading->heap_size), 0);
    }
    const int64_t shared = status_bytes(status, "RssShmem") - reading->shared_rest;
    const int64_t zgc = JP_MAX(JP_MIN(shared, reading->zgc_size), 0);
    if (reading->zgc_size > 0) {
        bytes[JVM_HEAP] = JP_MIN(zgc, reading->zgc_size / jvm_regions_heap_views());
        bytes[HEAP_ALIASES] = zgc - bytes[JVM_HEAP];
        reading->is_known[JVM_HEAP] = true;
        reading->is_known[HEAP_ALIASES] = jvm_regions_heap_views() > 1;
    }
    bytes[MAPPED_FILES] += JP_MAX(rss - anonymous - zgc, 0);
    reading->is_known[MAPPED_FILES] = reading->is_known[OTHER] = true;
    for (int part = 0; part < PARTS; part++)
        bytes[part] = reading->is_known[part] ? bytes[part] : 0;
    const int64_t excess = sum_parts(reading) - rss;
    int largest = 0;
    for (int part = 0; part < PARTS; part++)
        largest = bytes[part] > bytes[largest] ? part : largest;
    bytes[excess > 0 ? largest : OTHER] -= excess;
    return excess <= tolerance(reading) && bytes[largest] >= 0;
}

static void set_parts(json_t *record, const struct reading *reading, int64_t malloc_age_ns)
{
    json_t *parts = json_object();
    for (int part = 0; part < PARTS; part++)
        if (reading->is_known[part])
            procfs_set_known(parts, part_names[part], reading->bytes[part]);
    json_object_set_new(record, "rssParts", parts);
    if (malloc_age_ns > 0)
        procfs_set_known(record, "mallocAgeMillis", malloc_age_ns / JP_NANOS_PER_MILLI);
}

static void locate(const struct address_space *space)
{
    allocator = allocator_identify();
    if (allocator == ALLOCATOR_GLIBC)
        glibc_malloc_locate();
    jvm_regions_locate(space);
    is_located = true;
}

static void explain(int error)
{
    if (error == -E2BIG)
        status_off("rssParts", "over 1 TiB is mapped, too much to read");
    else if (error == -ENOTSUP)
        status_off("rssParts", "this kernel does not tell which pages are resident");
    else if (error)
        status_off("rssParts", "/proc/self/pagemap or maps cannot be read: %s", strerror(-error));
    else
        status_on("rssParts");
}

/* Replaces `status` with one that is read after the pages. */
static void take_reading(json_t *record, char **status, enum urgency urgency, bool is_fatal)
{
    struct reading reading = {.anonymous = status_bytes(*status, "RssAnon")};
    memory_guard_check(false);
    const int64_t began = allowance_clock();
    int error = address_space_open(&reading.space);
    if (!error && reading.anonymous < 0)
        error = -ENOTSUP;
    if (!error && !is_located)
        locate(&reading.space);
    error = error ? error : claim_addresses(&reading);
    const bool is_counted = !error && read_pages(&reading, urgency);
    error = reading.space.failed ? -EIO : error;
    allowance_pay(&for_pages, allowance_clock() - began);
    if (is_counted && !error) {
        const int64_t malloc_age_ns = renew_totals(&reading, urgency, is_fatal);
        divide_malloc(&reading);
        if (balance(&reading))
            set_parts(record, &reading, malloc_age_ns);
    }
    if (reading.status) {
        free(*status);
        *status = reading.status;
    }
    explain(error);
    glibc_malloc_end(&reading.glibc);
    jp_buffer_free(&reading.claims);
    address_space_close(&reading.space);
}

void rss_parts_prepare(void)
{
    if (is_located)
        return;
    struct address_space space;
    memory_guard_check(false);
    if (address_space_open(&space) == 0)
        locate(&space);
    address_space_close(&space);
}

void rss_parts_describe(json_t *record, enum urgency urgency, bool is_fatal)
{
    static int64_t rss_when_read;
    JP_AUTO_FREE char *status = procfs_read("/proc/self", "status", NULL);
    const int64_t rss = status_bytes(status, "VmRSS");
    /* Pressure can last for hours, so the savings wait for the memory to move. */
    if (urgency == HURRIED && llabs(rss - rss_when_read) > rss / 200)
        urgency = URGENT;
    if (status && (is_located || !is_fatal) &&
        allowance_permits(&for_pages, urgency, jp_monotonic_nanos())) {
        take_reading(record, &status, urgency, is_fatal);
        rss_when_read = rss;
    }
    procfs_describe_memory(record, status);
}

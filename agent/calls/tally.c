/*
 * A hot method has up to one cell for each stripe. A thread's lane names its stripe, and moves on
 * when the thread finds a cell taken, so threads that run at once soon share no cache line. Cells
 * belong to no thread: their number is bounded, and a thread that ends leaves nothing behind.
 *
 * Whoever sets a cell's lock owns it, and no writer waits for one. A call for which no cell is
 * free goes to the method's own tally, under a mutex that is held for a few additions.
 */
#include "calls/tally.h"

#include "support/status.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum {
    LANES = 4096,
    MAX_STRIPES = 64,
    CALLS_BEFORE_CELLS = 1000,
    SLOTS = 505, /* Buckets -1 to 503. */
    CACHE_LINE = 64,
    FRACTION_BITS = 52,
    FRACTION_SLICES = 16,
    RETRY_NANOS = 100000,
};

enum cell_lock {
    CELL_FREE,
    CELL_HELD,
    CELL_HELD_SINCE_LAST_TAKE
};

/* JvmpulseProbe.java knows this layout, the number of lanes and the histogram's scale. */
struct cell {
    _Alignas(CACHE_LINE) _Atomic int64_t lock;
    int64_t sum_ns;
    int64_t min_ns;
    int64_t max_ns;
    int64_t thrown;
    int64_t buckets[SLOTS];
};
_Static_assert(offsetof(struct cell, buckets) == 40 && JP_HISTOGRAM_SCALE == 3, "see the probe");

struct shared_tally {
    pthread_mutex_t mutex; /* All zeros is an unlocked mutex on Linux. */
    atomic_int calls;      /* Stops at CALLS_BEFORE_CELLS. */
    struct tally tally;
};

static struct shared_tally *shared;
static struct cell *_Atomic *directory; /* By id, then stripe. */
static uint32_t stripes;
static _Atomic uint8_t lanes[LANES];
static int64_t bucket_steps[FRACTION_SLICES];
static _Atomic int64_t cells_left;

void durations_merge(struct durations *into, const struct durations *from)
{
    if (!from->count)
        return;
    into->min_ns = into->count ? JP_MIN(into->min_ns, from->min_ns) : from->min_ns;
    into->max_ns = JP_MAX(into->max_ns, from->max_ns);
    into->sum_ns += from->sum_ns;
    into->count += from->count;
}

/*
 * Each sixteenth of an octave holds at most one bucket boundary. Adding its step to a double's
 * fraction leaves the bucket within the octave in the bits above the fraction.
 */
static void compute_bucket_steps(void)
{
    const int64_t one = INT64_C(1) << FRACTION_BITS;
    for (int slice = 0; slice < FRACTION_SLICES; slice++) {
        const int bucket = (int)(log2(1 + (double)slice / FRACTION_SLICES) * 8);
        const int64_t end = (int64_t)ldexpl(exp2l((bucket + 1) / 8.0L) - 1, FRACTION_BITS);
        bucket_steps[slice] = bucket * one + (one - end);
    }
}

size_t tally_bytes_per_method(void)
{
    return sizeof(*shared) + stripes * sizeof(*directory);
}

int tally_init(int64_t cell_bytes)
{
    if (shared)
        return 0;
    const long processors = sysconf(_SC_NPROCESSORS_ONLN);
    stripes = (uint32_t)JP_MIN(JP_MAX(processors, 2) * 2, MAX_STRIPES);
    /* Pages are touched only as ids come into use. */
    void *memory = calloc(TALLY_IDS, tally_bytes_per_method());
    if (!memory)
        return -ENOMEM;
    shared = memory;
    directory = (void *)(shared + TALLY_IDS);
    cells_left = cell_bytes / (int64_t)sizeof(struct cell);
    compute_bucket_steps();
    return 0;
}

struct tally_layout tally_layout(void)
{
    return (struct tally_layout){(intptr_t)directory, stripes, (intptr_t)lanes,
                                 (intptr_t)bucket_steps};
}

/* Pairs with the release in unlock_cell(), and in the probe. */
static bool try_lock_cell(struct cell *cell)
{
    int64_t expected = CELL_FREE;
    return atomic_compare_exchange_strong_explicit(&cell->lock, &expected, CELL_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

static void unlock_cell(struct cell *cell)
{
    atomic_store_explicit(&cell->lock, CELL_FREE, memory_order_release);
}

static struct cell *cell_at(uint32_t id, uint32_t stripe)
{
    return atomic_load_explicit(&directory[id * stripes + stripe], memory_order_acquire);
}

static struct cell *create_cell(uint32_t id, uint32_t stripe)
{
    if (atomic_load_explicit(&cells_left, memory_order_relaxed) <= 0 || cells_left-- <= 0)
        return NULL;
    struct cell *cell = aligned_alloc(CACHE_LINE, sizeof(*cell));
    if (!cell)
        return NULL;
    memset(cell, 0, sizeof(*cell));
    cell->min_ns = INT64_MAX;
    struct cell *other = NULL;
    if (!atomic_compare_exchange_strong(&directory[id * stripes + stripe], &other, cell)) {
        free(cell);
        cells_left++;
        return other;
    }
    cost_add_memory(sizeof(*cell));
    return cell;
}

static struct cell *lock_some_cell(uint32_t id, uint32_t lane)
{
    const uint32_t first = atomic_load_explicit(&lanes[lane], memory_order_relaxed);
    for (uint32_t step = 0; step < stripes; step++) {
        const uint32_t stripe = (first + step) % stripes;
        struct cell *cell = cell_at(id, stripe);
        if (!cell)
            cell = create_cell(id, stripe);
        if (cell && try_lock_cell(cell)) {
            if (step)
                atomic_store_explicit(&lanes[lane], stripe, memory_order_relaxed);
            return cell;
        }
    }
    return NULL;
}

static void add_to_shared(struct shared_tally *method, int64_t nanos, bool thrown)
{
    pthread_mutex_lock(&method->mutex);
    const int error = jp_histogram_record(&method->tally.histogram, nanos);
    if (!error) {
        durations_merge(&method->tally.durations, &(struct durations){1, nanos, nanos, nanos});
        method->tally.thrown += thrown;
    }
    method->calls = JP_MIN(method->calls + 1, CALLS_BEFORE_CELLS);
    pthread_mutex_unlock(&method->mutex);
    if (error)
        status_dropped("methodCalls", 1);
}

void tally_add(uint32_t id, uint32_t lane, int64_t nanos, bool thrown)
{
    if (!shared || id >= TALLY_IDS || nanos < -TALLY_UNCOUNTED_NS / 2)
        return;
    const bool is_hot = shared[id].calls == CALLS_BEFORE_CELLS;
    struct cell *cell = is_hot && nanos > 0 ? lock_some_cell(id, lane % LANES) : NULL;
    if (!cell) {
        add_to_shared(&shared[id], JP_MAX(nanos, 0), thrown);
        return;
    }
    cell->sum_ns += nanos;
    cell->min_ns = JP_MIN(cell->min_ns, nanos);
    cell->max_ns = JP_MAX(cell->max_ns, nanos);
    cell->thrown += thrown;
    cell->buckets[jp_histogram_index(nanos) + 1]++;
    unlock_cell(cell);
}

/* Moves the cell's calls to `out`. If memory runs out they stay. */
static void empty_cell(struct cell *cell, struct tally *out)
{
    if (!cell->max_ns)
        return;
    const int32_t first = jp_histogram_index(JP_MIN(cell->min_ns, cell->max_ns));
    const uint32_t length = (uint32_t)(jp_histogram_index(cell->max_ns) - first + 1);
    const struct jp_histogram used = {JP_HISTOGRAM_SCALE, first, length, 0,
                                      (uint64_t *)&cell->buckets[first + 1]};
    if (jp_histogram_merge(&out->histogram, &used) < 0)
        return;
    const int64_t count = (int64_t)jp_histogram_count(&used);
    durations_merge(&out->durations,
                    &(struct durations){count, cell->sum_ns, cell->min_ns, cell->max_ns});
    out->thrown += cell->thrown;
    memset(used.counts, 0, length * sizeof(*used.counts));
    cell->sum_ns = cell->max_ns = cell->thrown = 0;
    cell->min_ns = INT64_MAX;
}

static void take_cell(struct cell *cell, int64_t deadline, bool last, struct tally *out)
{
    /* Its writer was suspended, or died, a whole window ago. */
    if (cell->lock == CELL_HELD_SINCE_LAST_TAKE) {
        empty_cell(cell, out);
        return;
    }
    while (!try_lock_cell(cell)) {
        int64_t held = CELL_HELD;
        if (jp_monotonic_nanos() < deadline) {
            nanosleep(&(struct timespec){.tv_nsec = RETRY_NANOS}, NULL);
        } else if (atomic_compare_exchange_strong(&cell->lock, &held, CELL_HELD_SINCE_LAST_TAKE)) {
            if (last)
                empty_cell(cell, out);
            return;
        }
    }
    empty_cell(cell, out);
    unlock_cell(cell);
}

struct tally tally_take(uint32_t id, int64_t deadline, bool last)
{
    if (!shared)
        return (struct tally){0};
    pthread_mutex_lock(&shared[id].mutex);
    struct tally taken = shared[id].tally;
    shared[id].tally = (struct tally){0};
    pthread_mutex_unlock(&shared[id].mutex);
    for (uint32_t stripe = 0; stripe < stripes; stripe++) {
        struct cell *cell = cell_at(id, stripe);
        if (cell)
            take_cell(cell, deadline, last, &taken);
    }
    return taken;
}

void tally_emit(const struct tally *tally, const char *type, json_t *fields,
                struct record_sink *sink)
{
    const struct durations *calls = &tally->durations;
    json_t *figures =
        json_pack("{sI sI sI sI sI}", "count", (json_int_t)calls->count, "thrown",
                  (json_int_t)tally->thrown, "sumNanos", (json_int_t)calls->sum_ns, "minNanos",
                  (json_int_t)calls->min_ns, "maxNanos", (json_int_t)calls->max_ns);
    if (json_object_update_new(fields, figures) != 0) {
        json_decref(fields);
        fields = NULL;
    }
    sink->emit(sink, (struct record){type, fields, .histogram = &tally->histogram});
}

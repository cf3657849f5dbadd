/*
 * The native profile: memory outside the Java heap that has not been freed. The hooks of
 * interception.h keep samples in the tables of blocks.h and regions.h. This file thins those when
 * they fill, and reports them at each window's end.
 */
#include "arch/memory.h"
#include "jvmpulse/clock.h"
#include "profilers/native/blocks.h"
#include "profilers/native/capture.h"
#include "profilers/native/countdown.h"
#include "profilers/native/interception.h"
#include "profilers/native/regions.h"
#include "profilers/sampler.h"
#include "support/chance.h"
#include "support/cost.h"
#include "support/status.h"

#include <errno.h>
#include <sys/mman.h>

#define AUTO_PERIOD (512 << 10)
/* With more, too many calls of free() would get past the filter. */
#define MOST_SLOTS 16384
/* With `auto`, a shorter window may go without a profile. */
#define SHORTEST_WINDOW_MS 250

/* The hooks find their callers only if they end in tail calls. */
#ifdef __OPTIMIZE__
#define IS_OPTIMISED true
#else
#define IS_OPTIMISED false
#endif

struct total {
    uint64_t bytes;
    uint64_t count;
};

struct totals {
    struct total *by_site;
    uint32_t sites;
};

static bool drain_due;
static bool should_retry; /* To install the hooks. */
static int64_t last_report_ms;
static uint32_t pieces_borrowed;

/* Up to a third of the samples' memory. Pages are touched only as they are needed. */
static bool reserve_tables(void)
{
    static bool is_reserved;
    if (is_reserved)
        return true;
    const size_t bytes =
        (size_t)JP_MIN(samples_memory_limit() / 3, (int64_t)SITE_PIECE_BYTES << SITE_BITS);
    uint32_t slots = MOST_SLOTS;
    while (slots * BLOCK_SLOT_BYTES > bytes / 8)
        slots /= 2;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    const size_t slot_bytes = slots * BLOCK_SLOT_BYTES;
    blocks_init(memory, slots);
    sites_init(memory + slot_bytes, (uint32_t)((bytes - slot_bytes) / SITE_PIECE_BYTES));
    samples_borrow_memory((int64_t)slot_bytes);
    cost_add_memory(sizeof(block_filter));
    return is_reserved = true;
}

static void install_hooks(void)
{
    const int error = interception_install();
    should_retry = error == -EAGAIN;
    if (!error) {
        capture.is_on = drain_due = true;
        status_on("native");
    } else {
        status_off("native", "calls of malloc and free cannot be followed: %s",
                   error == -EAGAIN   ? "libraries are still being loaded"
                   : error == -ENOENT ? "no one library exports them"
                                      : strerror(-error));
    }
}

static void load(const struct options *options)
{
    threads_load();
}

static void stop(JNIEnv *jni)
{
    capture.is_on = should_retry = false;
}

static void start(JNIEnv *jni, const struct options *options)
{
    const bool is_auto = options->native_bytes == OPTION_AUTO;
    const int64_t period = is_auto ? AUTO_PERIOD : options->native_bytes;
    const bool is_wanted =
        period && samples_start(JP_KIND_NATIVE, options, period) && sampler_prepare(jni, "native");
    const char *failure = !is_wanted          ? NULL
                          : !IS_OPTIMISED     ? "the agent was built without optimisation"
                          : !reserve_tables() ? "no memory for its tables"
                          : !countdown_init() ? "the process has too many pthread keys"
                                              : NULL;
    if (failure)
        status_off("native", "%s", failure);
    if (!is_wanted || failure) {
        stop(jni);
        return;
    }
    countdown.period = (uint64_t)period;
    capture.thins_by_itself = is_auto && options->budget;
    if (!capture.is_on)
        install_hooks();
}

static void visit_all(holding_visitor *visit, void *context)
{
    blocks_visit(visit, context);
    regions_visit(visit, context);
}

static uint64_t thin(uint32_t site, uint64_t bytes, void *least)
{
    static _Atomic uint64_t draws;
    return site_is_trusted(site) ? chance_thin(&draws, bytes, *(const uint64_t *)least) : 0;
}

/* Leaves some room below the point at which the hooks thin, so that this stays rare. */
static void make_room(void)
{
    bool is_crowded[HELD_TABLES];
    for (int table = 0; table < HELD_TABLES; table++) {
        const double fullness = capture_fullness(table);
        is_crowded[table] = fullness > CAPTURE_CROWDED;
        if (fullness < CAPTURE_CROWDED / 2)
            capture.least_weight[table] /= 2;
    }
    while (is_crowded[HELD_BLOCKS] || is_crowded[HELD_REGIONS]) {
        const bool blocks_are_finer =
            capture.least_weight[HELD_BLOCKS] <= capture.least_weight[HELD_REGIONS];
        const bool thins_blocks =
            is_crowded[HELD_BLOCKS] && (blocks_are_finer || !is_crowded[HELD_REGIONS]);
        const enum held_table table = thins_blocks ? HELD_BLOCKS : HELD_REGIONS;
        uint64_t least = JP_MAX(capture.least_weight[table] / 4 * 5, MEMORY_PAGE);
        is_crowded[table] =
            capture_fullness(table) > CAPTURE_CROWDED * 3 / 4 && least < HOLDING_MAX_WEIGHT / 2;
        if (is_crowded[table]) {
            capture.least_weight[table] = least;
            (thins_blocks ? blocks_visit : regions_visit)(thin, &least);
        }
    }
}

static void tick(void)
{
    if (should_retry)
        install_hooks();
    if (!capture.is_on)
        return;
    capture_tick();
    make_room();
    const uint32_t touched = sites_touched();
    if (touched > pieces_borrowed)
        samples_borrow_memory((int64_t)(touched - pieces_borrowed) * SITE_PIECE_BYTES);
    pieces_borrowed = touched;
}

/* Keeps a reference to each site, so that no number passes to another before it is read. */
static uint64_t add_up(uint32_t site, uint64_t bytes, void *context)
{
    const struct totals *totals = context;
    if (!site_is_trusted(site))
        return 0;
    if (site < totals->sites && (totals->by_site[site].count || site_acquire(site))) {
        totals->by_site[site].bytes += bytes;
        totals->by_site[site].count++;
    }
    return bytes;
}

static bool record_holdings(void)
{
    const uint32_t sites = sites_touched();
    JP_AUTO_FREE struct total *by_site = calloc(sites, sizeof(*by_site));
    JP_AUTO_FREE struct frame *frames = malloc((STACK_MAX_DEPTH + 1) * sizeof(*frames));
    if (!by_site || !frames)
        return false;
    regions_check();
    visit_all(add_up, &(struct totals){by_site, sites});
    for (uint32_t site = 0; site < sites; site++) {
        if (!by_site[site].count)
            continue;
        struct label_set labels;
        struct sample sample;
        site_read(site, &labels, frames, &sample);
        sample.weight = by_site[site].bytes;
        sample.count = by_site[site].count;
        sample_record(JP_KIND_NATIVE, &sample);
        site_release(site);
    }
    return true;
}

static uint64_t forget(uint32_t site, uint64_t bytes, void *unused)
{
    return 0;
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    const bool may_wait = capture.is_on && capture.thins_by_itself && jni && !window->final &&
                          window->end_ms - last_report_ms < SHORTEST_WINDOW_MS;
    if (!drain_due || may_wait)
        return;
    last_report_ms = window->end_ms;
    if (record_holdings())
        samples_drain(JP_KIND_NATIVE, jni, window, sink);
    else
        sink_emit_block(sink, NULL);
    drain_due = capture.is_on;
    if (!capture.is_on)
        visit_all(forget, NULL);
    status_dropped("nativeSamples", atomic_exchange(&holding_losses.samples, 0));
    status_dropped("stacks", atomic_exchange(&holding_losses.stacks, 0));
    status_dropped("nativeFrees", atomic_exchange(&holding_losses.frees, 0));
}

const struct profiler native_profiler = {
    .name = "native",
    .load = load,
    .start = start,
    .drain = drain,
    .tick = tick,
    .stop = stop,
};

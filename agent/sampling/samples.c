#include "sampling/samples.h"

#include "hotspot/java_stack.h"
#include "hotspot/method_names.h"
#include "sampling/export.h"
#include "stacks/native/kernel_copy.h"
#include "stacks/native/native.h"
#include "support/cost.h"
#include "support/status.h"

#define NODE_BYTES ((int64_t)sizeof(union node))

static struct node_pool pool;
static _Atomic bool has_table[JP_KIND_COUNT];
static int64_t kept_stack_bytes;
static int64_t reported_bytes;

static void divide_memory(int64_t cap)
{
    const int64_t bytes = memory_share(cap, MEMORY_SAMPLES);
    kept_stack_bytes = bytes / 4;
    pool.limit = (bytes - kept_stack_bytes) / NODE_BYTES;
}

bool samples_start(enum jp_kind_id kind, const struct options *options, int64_t period)
{
    if (!pool.limit)
        divide_memory(options->memory_bytes);
    const int64_t name_bytes = memory_share(options->memory_bytes, MEMORY_NAMES);
    /* New settings may retransform classes, which moves their lines. */
    method_names_reset(name_bytes / 2);
    native_names_limit(name_bytes / 3);
    kernel_copy_limit(name_bytes / 6);

    if (!has_table[kind] && table_init(&sample_tables.tables[kind], &pool) != 0) {
        status_off(jp_kinds[kind].name, "no memory for its table");
        return false;
    }
    sample_tables.periods[kind] = period;
    sample_tables.depth = (uint32_t)JP_MIN(options->depth, STACK_MAX_DEPTH);
    has_table[kind] = true;
    return true;
}

bool samples_may_keep_stack(void)
{
    return !java_stacks_exceed(kept_stack_bytes);
}

int64_t samples_memory_limit(void)
{
    return pool.limit * NODE_BYTES;
}

void samples_borrow_memory(int64_t bytes)
{
    pool.used += bytes / NODE_BYTES + (bytes < 0 ? -1 : 1);
}

/* The tables are at their fullest just before a drain, so that is the size to report. */
static void report_memory(void)
{
    const int64_t bytes = pool.used * NODE_BYTES;
    if (bytes > reported_bytes) {
        cost_add_memory(bytes - reported_bytes);
        reported_bytes = bytes;
    }
}

struct export_result {
    JNIEnv *jni;
    struct jp_block *block;
    bool has_weight;
    bool failed;
};

static void export_half(const struct table_half *half, void *context)
{
    struct export_result *result = context;
    const int64_t weight = export_samples(result->jni, half, result->block);
    result->has_weight |= weight > 0;
    result->failed |= weight < 0;
}

void samples_drain(enum jp_kind_id kind, JNIEnv *jni, const struct window *window,
                   struct record_sink *sink)
{
    if (!has_table[kind])
        return;
    report_memory();
    if (window->final)
        kernel_copy_limit(0); /* Making it would only delay the exit. */

    JP_AUTO_BLOCK struct jp_block block;
    jp_block_init(&block, &jp_kinds[kind]);
    block.start_millis = window->start_ms;
    block.end_millis = window->end_ms;
    block.period = samples_period(kind);

    struct table *table = &sample_tables.tables[kind];
    struct export_result result = {.jni = jni, .block = &block};
    const int stalled_writers = table_drain(table, export_half, &result);
    if (result.failed || stalled_writers < 0)
        sink_emit_block(sink, NULL);
    else if (result.has_weight || block.kind.is_level) /* A level of nothing is news too. */
        sink_emit_block(sink, &block);

    if (window->final && stalled_writers > 0)
        status_dropped("unfinishedSamples", (uint64_t)stalled_writers);
    status_dropped("stacks", atomic_exchange(&table->stacks_dropped, 0));
    export_losses(&oversized_labels);
}

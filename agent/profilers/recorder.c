#include "profilers/recorder.h"

#include "hotspot/java_stack.h"
#include "hotspot/method_names.h"
#include "stacks/export.h"
#include "stacks/native/kernel_copy.h"
#include "stacks/native/native.h"
#include "support/cost.h"
#include "support/status.h"

static struct table_budget budget;
static int64_t kept_stack_bytes;
static int64_t reported_bytes;

static void divide_memory(int64_t cap)
{
    const int64_t bytes = memory_share(cap, MEMORY_SAMPLES);
    kept_stack_bytes = bytes / 4;
    budget.limit = (bytes - kept_stack_bytes) / (int64_t)sizeof(union node);
}

bool recorder_start(struct recorder *recorder, const struct options *options, int64_t period)
{
    if (!budget.limit)
        divide_memory(options->memory_bytes);
    const int64_t name_bytes = memory_share(options->memory_bytes, MEMORY_NAMES);
    /* New settings may retransform classes, which moves their lines. */
    method_names_reset(name_bytes / 2);
    native_names_limit(name_bytes / 3);
    kernel_copy_limit(name_bytes / 6);

    if (!recorder->ready && table_init(&recorder->table, &budget) != 0) {
        status_off(recorder->kind, "no memory for its table");
        return false;
    }
    recorder->period = period;
    recorder->depth = (uint32_t)JP_MIN(options->depth, STACK_MAX_DEPTH);
    recorder->ready = true;
    return true;
}

bool recorder_may_keep_stack(void)
{
    return !java_stacks_exceed(kept_stack_bytes);
}

/* The tables are at their fullest just before a drain, so that is the size to report. */
static void report_memory(void)
{
    const int64_t bytes = budget.used * (int64_t)sizeof(union node);
    if (bytes > reported_bytes) {
        cost_add_memory(bytes - reported_bytes);
        reported_bytes = bytes;
    }
}

struct export_result {
    JNIEnv *jni;
    struct jp_block *profile;
    bool has_weight;
    bool failed;
};

static void export_half(const struct table_half *half, void *context)
{
    struct export_result *result = context;
    const int64_t weight = export_samples(result->jni, half, result->profile);
    result->has_weight |= weight > 0;
    result->failed |= weight < 0;
}

void recorder_drain(struct recorder *recorder, JNIEnv *jni, const struct window *window,
                    struct record_sink *sink)
{
    if (!recorder->ready)
        return;
    report_memory();
    if (window->final)
        kernel_copy_limit(0); /* Making it would only delay the exit. */

    JP_AUTO_BLOCK struct jp_block block;
    jp_block_init(&block, jp_kind_find(recorder->kind));
    block.start_millis = window->start_ms;
    block.end_millis = window->end_ms;
    block.period = recorder->period;
    struct export_result result = {.jni = jni, .profile = &block};
    const int stalled_writers = table_drain(&recorder->table, export_half, &result);
    if (result.failed || stalled_writers < 0)
        sink_emit_block(sink, NULL);
    else if (result.has_weight || block.kind.is_level)
        sink_emit_block(sink, &block);
    if (window->final && stalled_writers > 0)
        status_dropped("unfinishedSamples", (uint64_t)stalled_writers);
    status_dropped("stacks", atomic_exchange(&recorder->table.stacks_dropped, 0));
    status_dropped("taskLabels", atomic_exchange(&recorder->table.task_labels_dropped, 0));
}

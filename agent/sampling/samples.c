#include "sampling/samples.h"

#include "arch/memory.h"
#include "hotspot/java_stack.h"
#include "hotspot/method_names.h"
#include "hotspot/stub_names.h"
#include "jvm/class_names.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/model/calls.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"
#include "sampling/requests.h"
#include "sampling/thread_labels.h"
#include "stacks/native/kernel_copy.h"
#include "stacks/native/native.h"
#include "support/cost.h"
#include "support/status.h"
#include "support/wait.h"

#include <errno.h>
#include <string.h>

#define NODE_BYTES ((int64_t)sizeof(union node))

static struct node_pool pool;
static _Atomic bool has_table[JP_KIND_COUNT];
static int64_t kept_stack_bytes;
static int64_t reported_bytes;
static const struct call_matcher *matcher;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void samples_lock(void)
{
    pthread_mutex_lock(&lock);
}

bool samples_lock_until(int64_t deadline)
{
    return lock_until(&lock, deadline);
}

void samples_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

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

void samples_match_calls(const struct call_matcher *new_matcher)
{
    matcher = new_matcher;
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

/* Gives the raw frames and labels of one half their names, and adds them to a block. */
struct exporter {
    JNIEnv *jni;
    const struct table_half *half;
    struct jp_block *block;
    struct jp_buffer *call_samples;
    uint32_t *exported; /* The block's node for each of the table's; 0 if no sample needs it. */
};

/* Valid until the next call. */
static const char *name_frame(JNIEnv *jni, struct frame frame, enum jp_frame_type *type,
                              uint32_t *line)
{
    switch (frame.type) {
    case FRAME_JAVA:
    case FRAME_METHOD_ID: {
        const char *method = method_name(jni, frame, line);
        *type = method[0] == '[' ? JP_FRAME_MARKER : JP_FRAME_JAVA;
        return method;
    }
    case FRAME_NATIVE:
    case FRAME_KERNEL:
        return native_name(frame, type);
    case FRAME_STUB:
        *type = JP_FRAME_JVM;
        return stub_name(frame.id);
    default:
        *type = JP_FRAME_MARKER;
        return (const char *)frame.id;
    }
}

json_t *samples_name_stack(JNIEnv *jni, struct stack stack)
{
    json_t *names = json_array();
    samples_lock();
    memory_guard_check(false);
    for (uint32_t i = 0; i < stack.depth; i++)
        if (stack.frames[i].type == FRAME_NATIVE)
            native_names_want(stack.frames[i]);
    for (uint32_t i = 0; i < stack.depth; i++) {
        enum jp_frame_type type;
        uint32_t line;
        json_array_append_new(names,
                              jp_json_cstring(name_frame(jni, stack.frames[i], &type, &line)));
    }
    samples_unlock();
    return names;
}

static uint32_t export_frame(const struct exporter *out, struct frame frame, uint32_t *line)
{
    if (frame.type == NODE_CLASS) {
        char name[CLASS_NAME_SIZE];
        class_name(node_text(&out->half->nodes[frame.id]), name);
        return jp_block_add_frame(out->block, name, JP_FRAME_CLASS);
    }
    enum jp_frame_type type;
    const char *name = name_frame(out->jni, frame, &type, line);
    return jp_block_add_frame(out->block, name, type);
}

static void report_losses(struct label_losses *losses)
{
    status_dropped(losses->name, atomic_exchange(&losses->count, 0));
}

/* The path from a sample's last label up to the root gives its labels in reverse. */
static uint32_t export_labels(const struct exporter *out, uint32_t last, uint32_t endpoint)
{
    const union node *nodes = out->half->nodes;
    struct jp_label room[2 + LABEL_SET_MAX_LABELS];
    struct jp_label *labels = room + JP_COUNT(room);
    size_t count = 0;
    if (endpoint_name(endpoint)) {
        *--labels = (struct jp_label){JP_LABEL_ENDPOINT, endpoint_name(endpoint)};
        count++;
    }
    for (uint32_t at = last; at; at = nodes[at].parent, count++) {
        const struct label label = node_label(&nodes[at]);
        *--labels = (struct jp_label){label.key->name, label.value};
        if (label.key->gives_way)
            report_losses(label.key->gives_way);
    }
    /* A profiler that keeps a sample for later loses its labels if memory runs out. */
    if (count == 0 || labels->key != thread_label.name) {
        *--labels = (struct jp_label){thread_label.name, THREAD_UNKNOWN};
        count++;
    }
    return jp_block_add_labels(out->block, labels, count);
}

static void export_sample(const struct exporter *out, const union node *node)
{
    uint32_t last_label = (uint32_t)node->key.bci;
    const union node *last = &out->half->nodes[last_label];
    struct origin origin = {0};
    if (last->key.type == NODE_ORIGIN) {
        origin = node_origin(last);
        last_label = last->parent;
    }
    if (origin.request)
        origin.endpoint = matcher->endpoint_of(&origin);
    const union node *totals = node + 1;
    const struct jp_sample sample = {out->exported[node->parent],
                                     export_labels(out, last_label, origin.endpoint),
                                     totals->weight, totals->count};
    jp_block_add_sample(out->block, sample);
    if (origin.java_id)
        jp_buffer_append(out->call_samples, &(struct call_sample){sample, origin},
                         sizeof(struct call_sample));
}

/* Leaves out the beginnings of stacks for whose ends there was no room. */
static void mark_needed(const struct exporter *out, uint32_t used)
{
    const union node *nodes = out->half->nodes;
    for (uint32_t i = 1; i < used; i += node_span(nodes[i].key)) {
        if (nodes[i].key.type != NODE_SAMPLE)
            continue;
        for (uint32_t at = nodes[i].parent; at && !out->exported[at]; at = nodes[at].parent)
            out->exported[at] = 1;
    }
}

static void announce_native_frames(const struct exporter *out, uint32_t used)
{
    native_names_begin();
    for (uint32_t i = 1; i < used; i++) {
        const struct frame *frame = &out->half->nodes[i].key;
        if (out->exported[i] && (frame->type == FRAME_NATIVE || frame->type == FRAME_KERNEL))
            native_names_want(*frame);
    }
}

static bool is_unnamed_kernel(struct frame frame)
{
    enum jp_frame_type type;
    return frame.type == FRAME_KERNEL &&
           strcmp(native_name(frame, &type), NATIVE_UNNAMED_KERNEL) == 0;
}

/* A run of kernel frames without names says no more than one of them. */
static uint32_t export_node(const struct exporter *out, const union node *node)
{
    const uint32_t parent = out->exported[node->parent];
    if (parent && is_unnamed_kernel(node->key) &&
        is_unnamed_kernel(out->half->nodes[node->parent].key))
        return parent;
    uint32_t line = 0;
    const uint32_t frame = export_frame(out, node->key, &line);
    return jp_block_add_node(out->block, parent, frame, line);
}

static uint64_t export_overflow(const struct exporter *out)
{
    const uint64_t weight = out->half->overflow_weight;
    if (weight) {
        const uint32_t frame = jp_block_add_frame(out->block, "[table_full]", JP_FRAME_MARKER);
        jp_block_add_sample(
            out->block, (struct jp_sample){jp_block_add_node(out->block, JP_BLOCK_ROOT, frame, 0),
                                           jp_block_add_labels(out->block, NULL, 0), weight,
                                           out->half->overflow_count});
    }
    return weight;
}

struct export_result {
    JNIEnv *jni;
    struct jp_block *block;
    struct jp_buffer *call_samples;
    bool has_weight;
    bool failed;
};

/* Adds the half's samples to the block. Returns their total weight, or -ENOMEM. */
static int64_t export_samples(const struct export_result *to, const struct table_half *half)
{
    const uint32_t used = half->used;
    JP_AUTO_FREE uint32_t *exported = calloc(used, sizeof(*exported));
    if (!exported)
        return -ENOMEM;
    const struct exporter out = {to->jni, half, to->block, to->call_samples, exported};
    memory_guard_check(false);
    mark_needed(&out, used);
    announce_native_frames(&out, used);

    uint64_t total = export_overflow(&out);
    for (uint32_t i = 1; i < used; i += node_span(half->nodes[i].key)) {
        const union node *node = &half->nodes[i];
        if (node->key.type == NODE_SAMPLE) {
            const union node *totals = node + 1;
            if (totals->weight)
                export_sample(&out, node);
            total += totals->weight;
        } else if (exported[i]) {
            exported[i] = export_node(&out, node);
        }
    }
    return (int64_t)total;
}

static void export_half(const struct table_half *half, void *context)
{
    struct export_result *result = context;
    const int64_t weight = export_samples(result, half);
    result->has_weight |= weight > 0;
    result->failed |= weight < 0;
}

void samples_drain(enum jp_kind_id kind, JNIEnv *jni, const struct window *window,
                   struct record_sink *sink)
{
    if (!has_table[kind])
        return;
    samples_lock();
    report_memory();
    if (window->final)
        kernel_copy_limit(0); /* Making it would only delay the exit. */

    JP_AUTO_BLOCK struct jp_block block;
    jp_block_init(&block, &jp_kinds[kind]);
    block.start_millis = window->start_ms;
    block.end_millis = window->end_ms;
    block.period = samples_period(kind);

    struct table *table = &sample_tables.tables[kind];
    JP_AUTO_BUFFER struct jp_buffer calls = {0};
    struct export_result result = {.jni = jni, .block = &block, .call_samples = &calls};
    sample_tables.call_samples[kind] = 0;
    const int stalled_writers = table_drain(table, export_half, &result);
    if (result.failed || stalled_writers < 0)
        sink_emit_block(sink, NULL);
    else if (result.has_weight || block.kind.is_level) /* A level of nothing is news too. */
        sink_emit_block(sink, &block);
    if (!block.kind.is_level && !jp_block_failed(&block))
        matcher->match(kind, &block, JP_ITEMS(calls, struct call_sample),
                       JP_LENGTH(calls, struct call_sample), sink);

    if (window->final && stalled_writers > 0)
        status_dropped("unfinishedSamples", (uint64_t)stalled_writers);
    status_dropped("stacks", atomic_exchange(&table->stacks_dropped, 0));
    report_losses(&oversized_labels);
    samples_unlock();
}

/* A table's entry is written when it is first used, so a request holds none that it does not need.
 */
#include "jvmpulse/clock.h"
#include "jvmpulse/intern.h"
#include "jvmpulse/model/calls.h"
#include "wire.h"

#include <string.h>

/*
 * Pyroscope converts a request to pprof, and its rate limiter never lets more than 2 MiB of that
 * through. pprof has no tables of stacks or labels, so each sample counts here with its own copy of
 * both. A part ends at half the limit, which leaves room for pprof's ids and for the last stack.
 */
enum {
    MAX_SAMPLES = 16000,
    FULL_BYTES = 1 << 20,
    PPROF_LABEL_BYTES = 10
};

struct pair {
    int32_t first;
    int32_t second;
};

/* What a node has been given in this request; 0 until then. */
struct node_entries {
    int32_t location;
    int32_t stack;
    uint32_t stack_bytes;
};

/* One request. */
struct encoder {
    const struct jp_block *block;
    struct jp_buffer dictionary;
    struct jp_buffer message;
    struct jp_intern texts;
    struct jp_intern labels;    /* The key's text, a NUL, and the value. */
    struct jp_intern functions; /* The name's index. */
    struct jp_intern locations; /* The frame and the line. */
    int32_t stack_count;
    struct node_entries *nodes;
    int32_t *scratch; /* For one stack. */
    struct jp_buffer sample_labels;
    size_t repeated_bytes; /* What pprof would spell out again in samples. */
};

#define PUT_ENTRY(encoder, table, entry)                     \
    do {                                                     \
        JpOtlp__Dictionary part = JP_OTLP__DICTIONARY__INIT; \
        part.table = (entry);                                \
        jp_otlp_put(&(encoder)->dictionary, &part.base);     \
    } while (0)

/* Sets `number`, which counts from 1. True if the key is new. */
static bool enter(struct jp_intern *table, const void *key, size_t size, int32_t *number)
{
    const uint32_t known = table->count;
    *number = 1 + (int32_t)jp_intern(table, key, size);
    return table->count > known;
}

static int32_t text_index(struct encoder *encoder, const char *text)
{
    int32_t index = 0;
    if (*text && enter(&encoder->texts, text, strlen(text), &index))
        PUT_ENTRY(encoder, text, (char *)text);
    return index;
}

static int32_t label_index(struct encoder *encoder, const char *key, const char *text)
{
    JP_AUTO_BUFFER struct jp_buffer both = {0};
    jp_buffer_append(&both, key, strlen(key) + 1);
    jp_buffer_puts(&both, text);
    encoder->dictionary.failed |= both.failed;
    int32_t index = 0;
    if (both.failed || !enter(&encoder->labels, both.data, both.size, &index))
        return index;
    JpOtlp__Value value = JP_OTLP__VALUE__INIT;
    value.text = (char *)text;
    JpOtlp__Label label = JP_OTLP__LABEL__INIT;
    label.key_text = text_index(encoder, key);
    label.value = &value;
    PUT_ENTRY(encoder, label, &label);
    return index;
}

static int32_t function_index(struct encoder *encoder, const char *name)
{
    JpOtlp__Function function = JP_OTLP__FUNCTION__INIT;
    function.name_text = text_index(encoder, name);
    int32_t index = 0;
    if (*name && enter(&encoder->functions, &function.name_text, sizeof(int32_t), &index))
        PUT_ENTRY(encoder, function, &function);
    return index;
}

/* NULL for classes and markers, which are no code. */
static const char *frame_type(enum jp_frame_type type)
{
    if (type == JP_FRAME_NATIVE || type == JP_FRAME_JVM)
        return "native";
    if (type == JP_FRAME_KERNEL)
        return "kernel";
    return type == JP_FRAME_JAVA ? "jvm" : NULL;
}

static int32_t location_index(struct encoder *encoder, const struct jp_node *node)
{
    const struct pair key = {(int32_t)node->frame, (int32_t)node->line};
    int32_t index;
    if (!enter(&encoder->locations, &key, sizeof(key), &index))
        return index;
    const char *name = jp_block_frame_name(encoder->block, node->frame);
    const char *type = frame_type(jp_block_frame_type(encoder->block, node->frame));
    int32_t label = type ? label_index(encoder, "profile.frame.type", type) : 0;
    JpOtlp__Line line = JP_OTLP__LINE__INIT;
    line.function = function_index(encoder, name);
    line.number = node->line;
    JpOtlp__Location location = JP_OTLP__LOCATION__INIT;
    location.line = &line;
    location.n_labels = type ? 1 : 0;
    location.labels = &label;
    PUT_ENTRY(encoder, location, &location);
    return index;
}

static int32_t stack_index(struct encoder *encoder, uint32_t leaf)
{
    encoder->repeated_bytes += encoder->nodes[leaf].stack_bytes;
    if (leaf == JP_BLOCK_ROOT || encoder->nodes[leaf].stack != 0)
        return encoder->nodes[leaf].stack;
    JpOtlp__Stack stack = JP_OTLP__STACK__INIT;
    stack.locations = encoder->scratch;
    for (uint32_t at = leaf; at != JP_BLOCK_ROOT; at = jp_block_node(encoder->block, at)->parent) {
        if (encoder->nodes[at].location == 0)
            encoder->nodes[at].location =
                location_index(encoder, jp_block_node(encoder->block, at));
        stack.locations[stack.n_locations++] = encoder->nodes[at].location;
    }
    PUT_ENTRY(encoder, stack, &stack);
    encoder->nodes[leaf].stack_bytes = (uint32_t)protobuf_c_message_get_packed_size(&stack.base);
    encoder->nodes[leaf].stack = ++encoder->stack_count;
    return encoder->stack_count;
}

/* Pyroscope makes a series of each set of attributes, which these two would multiply. */
static bool is_left_out(const char *key, bool with_endpoints)
{
    return strcmp(key, JP_LABEL_PEER) == 0 ||
           (!with_endpoints && strcmp(key, JP_LABEL_ENDPOINT) == 0);
}

static void put_sample(struct encoder *encoder, const struct jp_sample *from, bool with_endpoints)
{
    encoder->sample_labels.size = 0;
    struct jp_labels set = jp_block_labels(encoder->block, from->label_set);
    for (struct jp_label pair; jp_labels_next(&set, &pair);) {
        if (is_left_out(pair.key, with_endpoints))
            continue;
        const int32_t label =
            label_index(encoder, strcmp(pair.key, "thread") ? pair.key : "thread.name", pair.value);
        jp_buffer_append(&encoder->sample_labels, &label, sizeof(label));
    }
    JpOtlp__Sample sample = JP_OTLP__SAMPLE__INIT;
    sample.stack = stack_index(encoder, from->node);
    sample.n_labels = encoder->sample_labels.size / sizeof(int32_t);
    sample.labels = (int32_t *)encoder->sample_labels.data;
    encoder->repeated_bytes += sample.n_labels * PPROF_LABEL_BYTES;
    sample.n_values = 1;
    sample.values = (int64_t[]){(int64_t)from->weight};
    JpOtlp__Samples part = JP_OTLP__SAMPLES__INIT;
    part.sample = &sample;
    jp_otlp_put(&encoder->message, &part.base);
}

static void put_empty_entries(struct encoder *encoder)
{
    JpOtlp__Dictionary entries = JP_OTLP__DICTIONARY__INIT;
    /* Some decoders insist on the ids' lengths, so the protocol asks for zeros here. */
    uint8_t zeros[16] = {0};
    JpOtlp__Link link = JP_OTLP__LINK__INIT;
    link.trace_id = (ProtobufCBinaryData){16, zeros};
    link.span_id = (ProtobufCBinaryData){8, zeros};
    entries.link = &link;
    entries.mapping = &(JpOtlp__Empty)JP_OTLP__EMPTY__INIT;
    entries.location = &(JpOtlp__Location)JP_OTLP__LOCATION__INIT;
    entries.function = &(JpOtlp__Function)JP_OTLP__FUNCTION__INIT;
    entries.text = (char *)"";
    entries.label = &(JpOtlp__Label)JP_OTLP__LABEL__INIT;
    entries.stack = &(JpOtlp__Stack)JP_OTLP__STACK__INIT;
    jp_otlp_put(&encoder->dictionary, &entries.base);
}

static JpOtlp__Measure make_measure(struct encoder *encoder, const struct jp_pprof_measure *names)
{
    JpOtlp__Measure measure = JP_OTLP__MEASURE__INIT;
    measure.type_text = text_index(encoder, names->type);
    measure.unit_text = text_index(encoder, names->unit);
    return measure;
}

/* Receivers tell a profile's kind by the names that it has in pprof. */
static void put_header(struct encoder *encoder, const char *run, int64_t start_millis)
{
    const struct jp_block *block = encoder->block;
    const struct jp_pprof_types *names = &block->kind.pprof;
    JpOtlp__Measure sample_type = make_measure(encoder, &names->samples[0]);
    JpOtlp__Measure period_type = make_measure(encoder, &names->period);
    int32_t label = run ? label_index(encoder, "jvmpulse.run", run) : 0;
    const bool has_period = strcmp(names->samples[0].unit, names->period.unit) == 0;
    JpOtlp__Profile header = JP_OTLP__PROFILE__INIT;
    header.sample_type = &sample_type;
    header.start_nanos = (uint64_t)JP_MAX(start_millis, 0) * JP_NANOS_PER_MILLI;
    header.duration_nanos =
        JP_MAX((uint64_t)block->end_millis * JP_NANOS_PER_MILLI, header.start_nanos) -
        header.start_nanos;
    header.period_type = &period_type;
    header.period = has_period ? JP_MAX(block->period, 1) : 1;
    header.n_labels = run ? 1 : 0;
    header.labels = &label;
    jp_otlp_put(&encoder->message, &header.base);
}

/* Appends the request to `out`, and frees what the encoder holds. */
static void finish(struct encoder *encoder, json_t *resource, struct jp_buffer *out)
{
    struct jp_intern *const tables[] = {&encoder->texts, &encoder->labels, &encoder->functions,
                                        &encoder->locations};
    for (size_t i = 0; i < JP_COUNT(tables); i++) {
        out->failed |= tables[i]->failed;
        jp_intern_free(tables[i]);
    }
    out->failed |=
        encoder->dictionary.failed || encoder->message.failed || encoder->sample_labels.failed;
    ProtobufCBinaryData item = jp_otlp_bytes(&encoder->message);
    if (!out->failed)
        jp_otlp_request(resource, &item, 1, &encoder->dictionary, out);
    jp_buffer_free(&encoder->dictionary);
    jp_buffer_free(&encoder->message);
    jp_buffer_free(&encoder->sample_labels);
}

static bool is_full(const struct encoder *encoder)
{
    return encoder->dictionary.size + encoder->message.size + encoder->repeated_bytes >= FULL_BYTES;
}

void jp_otlp_next_part(struct jp_otlp_parts *parts, int64_t start_millis, struct jp_buffer *out)
{
    const struct jp_block *block = parts->block;
    JP_AUTO_FREE struct node_entries *nodes = calloc(block->nodes.count, sizeof(*nodes));
    JP_AUTO_FREE int32_t *scratch = calloc(block->nodes.count, sizeof(*scratch));
    if (!nodes || !scratch) {
        out->failed = true;
        parts->next_sample = block->samples.count;
        return;
    }
    struct encoder encoder = {
        .block = block,
        .functions = {.key_size = sizeof(int32_t), .entry_size = sizeof(int32_t)},
        .locations = {.key_size = sizeof(struct pair), .entry_size = sizeof(struct pair)},
        .nodes = nodes,
        .scratch = scratch,
    };
    put_empty_entries(&encoder);
    put_header(&encoder, parts->run, start_millis);
    const size_t end = JP_MIN(parts->next_sample + MAX_SAMPLES, block->samples.count);
    do
        put_sample(&encoder, jp_block_sample(block, parts->next_sample++), parts->with_endpoints);
    while (parts->next_sample < end && !is_full(&encoder));
    finish(&encoder, parts->resource, out);
}

/*
 * Protobuf messages that follow each other read as one, with their lists joined. So each entry
 * leaves in a Profile of its own, and no copy of the whole tree is ever built as messages.
 */
#include "jvmpulse/pprof.h"

#include "jvmpulse/clock.h"
#include "pprof.pb-c.h"

#include <errno.h>
#include <string.h>

#define MAPPING_ID 1
#define MAX_LINE_DIGITS 10

/* The names that Go's profiles use, from which Pyroscope and Parca tell a profile's kind. */
static const struct measure {
    const char *kind;
    const char *type;
    const char *unit;
    const char *period_type;
    const char *period_unit;
} measures[] = {
    {"", "samples", "count", "samples", "count"},
    {"cpu", "cpu", "nanoseconds", "cpu", "nanoseconds"},
    {"wall", "wall", "nanoseconds", "wall", "nanoseconds"},
    {"lock", "delay", "nanoseconds", "contentions", "count"},
    {"alloc", "alloc_space", "bytes", "space", "bytes"},
    {"live", "inuse_space", "bytes", "space", "bytes"},
};

struct encoder {
    ProtobufCBuffer sink;
    struct jp_buffer bytes;
    const struct jp_call_tree *tree;
    bool has_lines;
    struct jp_intern texts;
    struct jp_intern functions; /* Keyed by the index of the name. */
    uint64_t location_count;
    uint64_t *locations; /* The id of each frame, or 0 before its first use. */
};

static void append_bytes(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
    jp_buffer_append(&((struct encoder *)sink)->bytes, bytes, size);
}

static void put(struct encoder *encoder, const JpPprof__Profile *part)
{
    jp_pprof__profile__pack_to_buffer(part, &encoder->sink);
}

static int64_t text_index(struct encoder *encoder, const char *text)
{
    return jp_intern(&encoder->texts, text, strlen(text));
}

/* Without a system name, pprof takes the name as it is and does not try to demangle it. */
static uint64_t function_id(struct encoder *encoder, const char *name, size_t size)
{
    JpPprof__Function function = JP_PPROF__FUNCTION__INIT;
    const uint32_t known = encoder->functions.count;
    function.name_text = jp_intern(&encoder->texts, name, size);
    function.id = 1 + jp_intern(&encoder->functions, &function.name_text, sizeof(int64_t));
    JpPprof__Profile part = JP_PPROF__PROFILE__INIT;
    part.n_functions = encoder->functions.count - known;
    part.functions = (JpPprof__Function *[]){&function};
    put(encoder, &part);
    return function.id;
}

/* The colon before a line number that ends the name, or NULL. */
static const char *find_line(const char *name)
{
    const char *colon = strrchr(name, ':');
    const size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    return digits > 0 && digits <= MAX_LINE_DIGITS && !colon[digits + 1] ? colon : NULL;
}

static uint64_t put_location(struct encoder *encoder, const char *name)
{
    const char *colon = encoder->has_lines ? find_line(name) : NULL;
    JpPprof__Line line = JP_PPROF__LINE__INIT;
    line.function_id = function_id(encoder, name, colon ? (size_t)(colon - name) : strlen(name));
    line.number = colon ? strtoll(colon + 1, NULL, 10) : 0;
    JpPprof__Location location = JP_PPROF__LOCATION__INIT;
    location.id = ++encoder->location_count;
    location.mapping_id = MAPPING_ID;
    location.n_lines = 1;
    location.lines = (JpPprof__Line *[]){&line};
    JpPprof__Profile part = JP_PPROF__PROFILE__INIT;
    part.n_locations = 1;
    part.locations = (JpPprof__Location *[]){&location};
    put(encoder, &part);
    return location.id;
}

static uint64_t location_id(struct encoder *encoder, uint32_t frame)
{
    if (encoder->locations[frame] == 0)
        encoder->locations[frame] = put_location(encoder, jp_call_tree_name(encoder->tree, frame));
    return encoder->locations[frame];
}

static void put_sample(struct encoder *encoder, uint32_t leaf, int64_t value, uint64_t *stack)
{
    JpPprof__Sample sample = JP_PPROF__SAMPLE__INIT;
    if (leaf == JP_CALL_ROOT)
        stack[sample.n_location_ids++] = put_location(encoder, JP_TRIMMED_FRAME);
    for (uint32_t at = leaf; at != JP_CALL_ROOT;) {
        const struct jp_call_node *node = jp_call_tree_node(encoder->tree, at);
        stack[sample.n_location_ids++] = location_id(encoder, node->frame);
        at = node->parent;
    }
    sample.location_ids = stack;
    sample.n_values = 1;
    sample.values = &value;
    JpPprof__Profile part = JP_PPROF__PROFILE__INIT;
    part.n_samples = 1;
    part.samples = (JpPprof__Sample *[]){&sample};
    put(encoder, &part);
}

static JpPprof__Measure make_measure(struct encoder *encoder, const char *type, const char *unit)
{
    JpPprof__Measure measure = JP_PPROF__MEASURE__INIT;
    measure.type_text = text_index(encoder, type);
    measure.unit_text = text_index(encoder, unit);
    return measure;
}

static int64_t to_nanos(int64_t millis)
{
    return JP_MIN(JP_MAX(millis, 0), INT64_MAX / JP_NANOS_PER_MILLI) * JP_NANOS_PER_MILLI;
}

static void put_header(struct encoder *encoder, const struct jp_pprof_header *header)
{
    const struct measure *names = measures;
    for (size_t i = 0; header->kind && i < JP_COUNT(measures); i++) {
        if (strcmp(measures[i].kind, header->kind) == 0)
            names = &measures[i];
    }
    JpPprof__Measure sample_type = make_measure(encoder, names->type, names->unit);
    JpPprof__Measure period_type = make_measure(encoder, names->period_type, names->period_unit);
    /* A mapping that has its functions keeps pprof from looking for a binary. */
    JpPprof__Mapping mapping = JP_PPROF__MAPPING__INIT;
    mapping.id = MAPPING_ID;
    mapping.file_text = text_index(encoder, "java");
    mapping.has_functions = true;
    JpPprof__Profile part = JP_PPROF__PROFILE__INIT;
    part.n_sample_types = 1;
    part.sample_types = (JpPprof__Measure *[]){&sample_type};
    part.n_mappings = 1;
    part.mappings = (JpPprof__Mapping *[]){&mapping};
    part.start_epoch_nanos = to_nanos(header->start_millis);
    part.duration_nanos = JP_MAX(to_nanos(header->end_millis) - part.start_epoch_nanos, 0);
    part.period_type = &period_type;
    part.period = 1; /* Values are weights already, so no reader must scale them. */
    put(encoder, &part);
}

static void put_texts(struct encoder *encoder)
{
    for (uint32_t i = 0; i < encoder->texts.count; i++) {
        JpPprof__Profile part = JP_PPROF__PROFILE__INIT;
        part.n_texts = 1;
        part.texts = (char *[]){jp_intern_entry(&encoder->texts, i)};
        put(encoder, &part);
    }
}

int jp_pprof_encode(const struct jp_call_tree *tree, const struct jp_pprof_header *header,
                    struct jp_buffer *out)
{
    JP_AUTO_FREE uint64_t *locations = calloc(tree->names.count + 1, sizeof(*locations));
    JP_AUTO_FREE uint64_t *stack = calloc(tree->nodes.count, sizeof(*stack));
    if (!locations || !stack)
        return -ENOMEM;
    struct encoder encoder = {
        .sink.append = append_bytes,
        .tree = tree,
        .has_lines = header->has_lines,
        .functions = {.key_size = sizeof(int64_t), .entry_size = sizeof(int64_t)},
        .locations = locations,
    };
    text_index(&encoder, "");
    put_header(&encoder, header);
    for (struct jp_call_walk walk = {0}; jp_call_tree_step(tree, &walk);) {
        const uint64_t value = walk.leaving ? 0 : jp_call_tree_own_value(tree, walk.node);
        if (value > 0)
            put_sample(&encoder, walk.node, (int64_t)value, stack);
    }
    put_texts(&encoder);
    const bool failed = encoder.bytes.failed || encoder.texts.failed || encoder.functions.failed;
    const int result = failed ? -ENOMEM : jp_gzip(encoder.bytes.data, encoder.bytes.size, out);
    jp_buffer_free(&encoder.bytes);
    jp_intern_free(&encoder.texts);
    jp_intern_free(&encoder.functions);
    return result;
}

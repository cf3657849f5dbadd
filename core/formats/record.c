#include "jvmpulse/formats/record.h"

#include "jvmpulse/formats/histogram_json.h"
#include "jvmpulse/formats/json_scan.h"

#include <errno.h>
#include <string.h>

/* The end of the year 9999, so that every time can be printed and added to. */
#define MAX_MILLIS INT64_C(253402300799999)

/* A Profile's block, and the text from which its columns have yet to be decoded. */
struct lazy_block {
    struct jp_block block;
    size_t references;
    enum jp_columns decoded;
    struct jp_buffer text;
    struct jp_span bulk[JP_BULK_FIELDS]; /* In `text`. */
    struct jp_block_decoder *decoder;    /* If set, it takes the place of `text`. */
    struct jp_buffer fields;
};

enum field_type {
    TEXT,
    NAME,
    COUNT,
    MILLIS,
    LABELS,
    LIST,
};

struct field {
    const char *key;
    enum field_type type;
    bool optional;
};

static const char *const expectations[] = {
    [TEXT] = "a string",
    [NAME] = "a string that is not empty",
    [COUNT] = "a whole number, 0 or more",
    [MILLIS] = "a time in epoch milliseconds",
    [LABELS] = "an object with string values",
    [LIST] = "an array",
};

static const struct field common_fields[] = {
    {"type", NAME, false},        {"schema", COUNT, false},      {"epochMillis", MILLIS, false},
    {"processUuid", NAME, false}, {"seq", COUNT, false},         {"host", TEXT, false},
    {"service", TEXT, false},     {"appId", TEXT, true},         {"role", TEXT, true},
    {"labels", LABELS, true},     {"startMillis", MILLIS, true}, {"endMillis", MILLIS, true},
};

static const struct field profile_fields[] = {
    {"kind", NAME, false},
    {"encoding", COUNT, false},
};

static const struct field method_fields[] = {{"className", TEXT, false},
                                             {"methodName", TEXT, false}};
static const struct field endpoint_fields[] = {{"endpoint", TEXT, false}};
static const struct field latency_fields[] = {
    {"count", COUNT, false},    {"thrown", COUNT, false},   {"sumNanos", COUNT, false},
    {"minNanos", COUNT, false}, {"maxNanos", COUNT, false},
};

static const struct field slow_calls_fields[] = {
    {"calls", LIST, false},
    {"longestOmittedNanos", COUNT, true},
    {"encoding", COUNT, true},
};

static const struct field call_fields[] = {
    {"startMillis", MILLIS, false}, {"durationNanos", COUNT, false}, {"endpoint", TEXT, true},
    {"call", TEXT, true},           {"thread", TEXT, true},          {"traceId", TEXT, true},
    {"pauses", LIST, true},
};

static const struct field pause_fields[] = {
    {"startMillis", MILLIS, false},        {"durationNanos", COUNT, false}, {"cause", TEXT, true},
    {"timeToSafepointNanos", COUNT, true}, {"heapAfterBytes", COUNT, true},
};

static const struct field deadlock_fields[] = {{"sinceMillis", MILLIS, false},
                                               {"threads", LIST, false}};

static const struct field waiter_fields[] = {
    {"thread", TEXT, false},
    {"lock", TEXT, true},
    {"heldBy", TEXT, true},
    {"stack", LIST, true},
};

static bool has_type(json_t *value, enum field_type type)
{
    const int64_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    switch (type) {
    case TEXT:
        return json_is_string(value);
    case NAME:
        return json_string_length(value) > 0;
    case COUNT:
        return number >= 0;
    case MILLIS:
        return number >= 0 && number <= MAX_MILLIS;
    case LABELS:
        return jp_is_label_set(value);
    case LIST:
        return json_is_array(value);
    }
    return false;
}

static int check_fields(const json_t *json, const struct field *fields, size_t count,
                        struct jp_error *error)
{
    for (const struct field *field = fields; field < fields + count; field++) {
        json_t *value = json_object_get(json, field->key);
        if (!value && !field->optional)
            return jp_fail(error, -EINVAL, "the field \"%s\" is missing", field->key);
        if (value && !has_type(value, field->type))
            return jp_fail(error, -EINVAL, "the field \"%s\" must be %s", field->key,
                           expectations[field->type]);
    }
    return 0;
}

static int limit_json(const struct jp_json_extent *extent, struct jp_error *error)
{
    if (extent->nesting > JP_MAX_NESTING)
        return jp_fail(error, -EINVAL, "the JSON is over the limit of %d on nesting depth",
                       JP_MAX_NESTING);
    if (extent->containers > JP_MAX_CONTAINERS)
        return jp_fail(error, -E2BIG, "the record is over the limit of %d arrays and objects",
                       JP_MAX_CONTAINERS);
    if (extent->values > JP_MAX_VALUES)
        return jp_fail(error, -E2BIG, "the record is over the limit of %d JSON values",
                       JP_MAX_VALUES);
    return 0;
}

static int limit_labels(struct jp_labels labels, size_t max_bytes, struct jp_error *error)
{
    if (jp_labels_count(labels) > JP_MAX_LABELS)
        return jp_fail(error, -E2BIG, "a set of labels is over the limit of %d labels",
                       JP_MAX_LABELS);
    for (struct jp_label label; jp_labels_next(&labels, &label);) {
        if (strlen(label.key) + strlen(label.value) > max_bytes)
            return jp_fail(error, -E2BIG, "a label is over the limit of %zu KiB", max_bytes >> 10);
    }
    return 0;
}

int jp_limit_depth(size_t depth, struct jp_error *error)
{
    if (depth <= JP_MAX_STACK_DEPTH)
        return 0;
    return jp_fail(error, -E2BIG, "a stack is over the limit of %d frames", JP_MAX_STACK_DEPTH);
}

int jp_limit_frame(size_t bytes, struct jp_error *error)
{
    if (bytes <= JP_MAX_FRAME_BYTES)
        return 0;
    return jp_fail(error, -E2BIG, "a frame's name is over the limit of %zu KiB",
                   JP_MAX_FRAME_BYTES >> 10);
}

static int limit_block(const struct jp_block *block, struct jp_error *error)
{
    JP_AUTO_FREE uint32_t *depths = calloc(block->nodes.count, sizeof(*depths));
    if (!depths)
        return jp_fail(error, -ENOMEM, "out of memory");
    uint32_t deepest = 0;
    for (uint32_t i = 1; i < block->nodes.count; i++) {
        depths[i] = depths[jp_block_node(block, i)->parent] + 1;
        deepest = JP_MAX(deepest, depths[i]);
    }
    int result = jp_limit_depth(deepest, error);
    for (uint32_t i = 0; i < block->frames.count && result == 0; i++)
        result = jp_limit_frame(jp_block_frame_size(block, i), error);
    for (uint32_t i = 0; i < block->label_sets.count && result == 0; i++)
        result = limit_labels(jp_block_labels(block, i), JP_MAX_SAMPLE_LABEL_BYTES, error);
    return result;
}

static int fail_to_load(const json_error_t *cause, struct jp_error *error)
{
    if (json_error_code(cause) == json_error_out_of_memory)
        return jp_fail(error, -ENOMEM, "out of memory");
    return jp_fail(error, -EINVAL, "not valid JSON: %s", cause->text);
}

static bool is_profile(const json_t *json)
{
    const char *type = jp_field_text(json, "type");
    return type && strcmp(type, "Profile") == 0;
}

static bool has_known_encoding(const json_t *json)
{
    return is_profile(json) && jp_field_integer(json, "encoding") == JP_PROFILE_ENCODING;
}

/* Parses the line with null for each bulk field, so that the fields keep their order. */
static json_t *load_without_bulk(struct jp_span line, const struct jp_span *bulk,
                                 struct jp_buffer *rest)
{
    const char *at = line.data;
    for (;;) {
        const struct jp_span *next = NULL;
        for (const struct jp_span *field = bulk; field < bulk + JP_BULK_FIELDS; field++)
            if (field->size > 0 && field->data >= at && (!next || field->data < next->data))
                next = field;
        if (!next)
            break;
        jp_buffer_append(rest, at, (size_t)(next->data - at));
        jp_buffer_puts(rest, "null");
        at = next->data + next->size;
    }
    if (at == line.data)
        return NULL;
    jp_buffer_append(rest, at, (size_t)(line.data + line.size - at));
    json_auto_t *json = rest->failed ? NULL : json_loadb(rest->data, rest->size, 0, NULL);
    return has_known_encoding(json) ? json_incref(json) : NULL;
}

static int attach_block(struct jp_record *record, const struct jp_span *bulk,
                        struct jp_buffer *fields)
{
    struct lazy_block *lazy = calloc(1, sizeof(*lazy));
    if (!lazy)
        return -ENOMEM;
    lazy->references = 1;
    record->block = &lazy->block;
    jp_block_read_header(record->json, &lazy->block);
    if (!has_known_encoding(record->json))
        return 0;
    lazy->fields = *fields;
    *fields = (struct jp_buffer){0};
    size_t size = 0;
    for (size_t i = 0; i < JP_BULK_FIELDS; i++)
        size += bulk[i].size;
    if (!jp_buffer_reserve(&lazy->text, size))
        return -ENOMEM;
    for (size_t i = 0; i < JP_BULK_FIELDS; i++) {
        if (bulk[i].size > 0)
            lazy->bulk[i] = (struct jp_span){lazy->text.data + lazy->text.size, bulk[i].size};
        jp_buffer_append(&lazy->text, bulk[i].data, bulk[i].size);
    }
    /* Decoded, numbers take up to three times their text. */
    record->footprint += 2 * (bulk[JP_BULK_NODES].size + bulk[JP_BULK_SAMPLES].size);
    return 0;
}

static void read_common_fields(struct jp_record *out)
{
    const json_t *json = out->json;
    out->type = jp_field_text(json, "type");
    out->process_uuid = jp_field_text(json, "processUuid");
    out->kind = is_profile(json) ? jp_field_text(json, "kind") : NULL;
    out->seq = jp_field_integer(json, "seq");
    out->epoch_millis = jp_field_integer(json, "epochMillis");
    const json_t *start = json_object_get(json, "startMillis");
    out->start_millis = start ? json_integer_value(start) : out->epoch_millis;
}

static int parse(struct jp_span line, bool within_limits, struct jp_record *out,
                 struct jp_error *error)
{
    struct jp_span bulk[JP_BULK_FIELDS];
    const struct jp_json_extent extent = jp_json_measure(line, jp_bulk_names, JP_BULK_FIELDS, bulk);
    int result = within_limits ? limit_json(&extent, error) : 0;
    if (result != 0)
        return result;
    json_error_t cause;
    JP_AUTO_BUFFER struct jp_buffer fields = {0};
    json_t *json = out->json = load_without_bulk(line, bulk, &fields);
    if (!json) {
        jp_buffer_free(&fields);
        json = out->json = json_loadb(line.data, line.size, 0, &cause);
    }
    if (!json)
        return fail_to_load(&cause, error);
    if (!json_is_object(json))
        return jp_fail(error, -EINVAL, "a record must be a JSON object");
    result = check_fields(json, common_fields, JP_COUNT(common_fields), error);
    if (result != 0)
        return result;

    read_common_fields(out);
    out->footprint = extent.footprint;
    if (is_profile(json) && attach_block(out, bulk, &fields) != 0)
        return jp_fail(error, -ENOMEM, "out of memory");
    if (!within_limits)
        return 0;
    JP_AUTO_BUFFER struct jp_buffer pairs = {0};
    return limit_labels(jp_labels_from_json(json_object_get(json, "labels"), &pairs),
                        JP_MAX_PROCESS_LABEL_BYTES, error);
}

static int parse_or_free(struct jp_span line, bool within_limits, struct jp_record *out,
                         struct jp_error *error)
{
    *out = (struct jp_record){0};
    if (within_limits && line.size > JP_RECORD_MAX_BYTES)
        return jp_fail(error, -E2BIG, "a record may have %zu MiB at most",
                       JP_RECORD_MAX_BYTES >> 20);
    const int result = parse(line, within_limits, out, error);
    if (result != 0)
        jp_record_free(out);
    return result;
}

int jp_record_parse(const char *line, size_t size, struct jp_record *out, struct jp_error *error)
{
    return parse_or_free((struct jp_span){line, size}, true, out, error);
}

int jp_record_parse_stored(const char *line, size_t size, struct jp_record *out,
                           struct jp_error *error)
{
    return parse_or_free((struct jp_span){line, size}, false, out, error);
}

int jp_record_from_rollup(json_t *json, struct jp_block *block, struct jp_record *out)
{
    *out = (struct jp_record){.json = json_incref(json), .is_rollup = true};
    read_common_fields(out);
    struct lazy_block *lazy = block ? calloc(1, sizeof(*lazy)) : NULL;
    if (!lazy)
        return block ? -ENOMEM : 0;
    *lazy = (struct lazy_block){.block = *block, .references = 1, .decoded = JP_COLUMNS_ALL};
    /* The block's texts may go before the record does. */
    lazy->block.kind.name = out->kind;
    lazy->block.kind.unit = jp_field_text(json, "unit");
    out->block = &lazy->block;
    out->footprint = sizeof(*lazy) + block->frames.entries.size + block->label_sets.entries.size +
                     block->nodes.entries.size + block->samples.entries.size;
    *block = (struct jp_block){0};
    return 0;
}

/* If a bulk field is not even JSON, jansson has the words for what is wrong with it. */
static int explain_syntax(const struct lazy_block *lazy, struct jp_error *error)
{
    for (const struct jp_span *field = lazy->bulk; field < lazy->bulk + JP_BULK_FIELDS; field++) {
        json_error_t cause;
        json_auto_t *value =
            field->data ? json_loadb(field->data, field->size, JSON_DECODE_ANY, &cause) : NULL;
        if (field->data && !value)
            return fail_to_load(&cause, error);
    }
    return -EINVAL;
}

int jp_record_decode(const struct jp_record *record, enum jp_columns columns,
                     struct jp_error *error)
{
    struct lazy_block *lazy = (struct lazy_block *)record->block;
    if (lazy->decoded >= columns)
        return 0;
    jp_block_free(&lazy->block);
    jp_block_read_header(record->json, &lazy->block);
    int result = lazy->decoder ? jp_block_read_label_sets(record->json, &lazy->block, error)
                               : jp_block_read_columns(record->json, lazy->bulk, columns,
                                                       &lazy->block, error);
    if (result == 0 && lazy->decoder)
        result = lazy->decoder->decode(lazy->decoder, columns, &lazy->block, error);
    lazy->decoded = result == 0 ? columns : JP_COLUMNS_NONE;
    if (lazy->decoded == JP_COLUMNS_ALL)
        jp_buffer_free(&lazy->text);
    return result == -EINVAL ? explain_syntax(lazy, error) : result;
}

struct jp_span jp_record_fields(const struct jp_record *record)
{
    const struct lazy_block *lazy = (const struct lazy_block *)record->block;
    return lazy ? (struct jp_span){lazy->fields.data, lazy->fields.size} : (struct jp_span){0};
}

void jp_record_set_decoder(struct jp_record *record, struct jp_block_decoder *decoder)
{
    ((struct lazy_block *)record->block)->decoder = decoder;
}

int jp_record_to_json(const struct jp_record *record, json_t **out, struct jp_error *error)
{
    *out = NULL;
    if (!has_known_encoding(record->json)) {
        *out = json_incref(record->json);
        return 0;
    }
    const int result = jp_record_decode(record, JP_COLUMNS_ALL, error);
    if (result != 0)
        return result;
    json_auto_t *whole = json_copy(record->json);
    if (jp_block_write_columns(record->block, whole) != 0)
        return jp_fail(error, -ENOMEM, "out of memory");
    *out = json_incref(whole);
    return 0;
}

static int validate_profile(const struct jp_record *record, struct jp_error *error)
{
    int result = check_fields(record->json, profile_fields, JP_COUNT(profile_fields), error);
    if (result == 0)
        result = jp_record_decode(record, JP_COLUMNS_ALL, error);
    if (result == 0)
        result = limit_block(record->block, error);
    /* A newer agent's encoding is kept for the version that can read it. */
    return result == -ENOTSUP ? 0 : result;
}

static int validate_latency(const json_t *json, struct jp_error *error)
{
    int result = check_fields(json, latency_fields, JP_COUNT(latency_fields), error);
    if (result != 0)
        return result;
    struct jp_histogram histogram = {0};
    const char *cause = NULL;
    result = jp_histogram_from_json(json_object_get(json, "histogram"), &histogram, &cause);
    jp_histogram_free(&histogram);
    return result == 0 ? 0 : jp_fail(error, result, "bad histogram: %s", cause);
}

static int check_each(const json_t *list, const struct field *fields, size_t count,
                      struct jp_error *error)
{
    int result = 0;
    for (size_t i = 0; i < json_array_size(list) && result == 0; i++)
        result = check_fields(json_array_get(list, i), fields, count, error);
    return result;
}

static int validate_slow_calls(const json_t *json, struct jp_error *error)
{
    const json_t *calls = json_object_get(json, "calls");
    int result = check_each(calls, call_fields, JP_COUNT(call_fields), error);
    for (size_t i = 0; i < json_array_size(calls) && result == 0; i++)
        result = check_each(json_object_get(json_array_get(calls, i), "pauses"), pause_fields,
                            JP_COUNT(pause_fields), error);
    if (result != 0 || !json_object_get(json, "encoding"))
        return result;
    JP_AUTO_BLOCK struct jp_block block = {0};
    result = jp_block_from_json(json, &block, error);
    if (result == 0)
        result = limit_block(&block, error);
    return result == -ENOTSUP ? 0 : result;
}

static int validate_deadlock(const json_t *json, struct jp_error *error)
{
    const json_t *threads = json_object_get(json, "threads");
    const int result = check_each(threads, waiter_fields, JP_COUNT(waiter_fields), error);
    for (size_t i = 0; i < json_array_size(threads) && result == 0; i++) {
        const json_t *stack = json_object_get(json_array_get(threads, i), "stack");
        for (size_t depth = 0; depth < json_array_size(stack); depth++) {
            if (!json_is_string(json_array_get(stack, depth)))
                return jp_fail(error, -EINVAL, "the field \"stack\" must hold only strings");
        }
    }
    return result;
}

static const struct {
    const char *type;
    const struct field *fields;
    size_t field_count;
    int (*validate_rest)(const json_t *json, struct jp_error *error);
} checked_types[] = {
    {"MethodLatency", method_fields, JP_COUNT(method_fields), validate_latency},
    {"EndpointLatency", endpoint_fields, JP_COUNT(endpoint_fields), validate_latency},
    {"SlowCalls", slow_calls_fields, JP_COUNT(slow_calls_fields), validate_slow_calls},
    {"Pause", pause_fields, JP_COUNT(pause_fields), NULL},
    {"Deadlock", deadlock_fields, JP_COUNT(deadlock_fields), validate_deadlock},
};

int jp_record_validate(const struct jp_record *record, struct jp_error *error)
{
    if (record->block)
        return validate_profile(record, error);
    for (size_t i = 0; i < JP_COUNT(checked_types); i++) {
        if (strcmp(record->type, checked_types[i].type) != 0)
            continue;
        const int result = check_fields(record->json, checked_types[i].fields,
                                        checked_types[i].field_count, error);
        return result == 0 && checked_types[i].validate_rest
                   ? checked_types[i].validate_rest(record->json, error)
                   : result;
    }
    return 0;
}

struct jp_record jp_record_share(const struct jp_record *record)
{
    json_incref(record->json);
    if (record->block)
        ((struct lazy_block *)record->block)->references++;
    return *record;
}

void jp_record_free(struct jp_record *record)
{
    struct lazy_block *lazy = (struct lazy_block *)record->block;
    if (lazy && --lazy->references == 0) {
        jp_block_free(&lazy->block);
        jp_buffer_free(&lazy->text);
        jp_buffer_free(&lazy->fields);
        if (lazy->decoder)
            lazy->decoder->free(lazy->decoder);
        free(lazy);
    }
    json_decref(record->json);
    *record = (struct jp_record){0};
}

#include "jvmpulse/record.h"

#include "jvmpulse/histogram.h"
#include "jvmpulse/profile_decode.h"
#include "jvmpulse/quick_json.h"
#include "jvmpulse/record_limits.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* The end of the year 9999, so that every time can be printed and added to. */
#define MAX_MILLIS INT64_C(253402300799999)

enum field_type {
    TEXT,
    NAME,
    COUNT,
    MILLIS,
    LABELS,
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

static const struct field latency_fields[] = {
    {"className", TEXT, false}, {"methodName", TEXT, false}, {"count", COUNT, false},
    {"thrown", COUNT, false},   {"sumNanos", COUNT, false},  {"minNanos", COUNT, false},
    {"maxNanos", COUNT, false},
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

static int parse(const char *line, size_t size, size_t footprint, struct jp_record *out,
                 struct jp_error *error)
{
    json_error_t cause;
    json_auto_t *json = jp_json_load(line, size, &cause);
    if (!json && json_error_code(&cause) == json_error_out_of_memory)
        return jp_fail(error, -ENOMEM, "out of memory");
    if (!json)
        return jp_fail(error, -EINVAL, "not valid JSON: %s", cause.text);
    if (!json_is_object(json))
        return jp_fail(error, -EINVAL, "a record must be a JSON object");
    const int result = check_fields(json, common_fields, JP_COUNT(common_fields), error);
    if (result != 0)
        return result;

    out->json = json_incref(json);
    out->type = jp_field_text(json, "type");
    out->process_uuid = jp_field_text(json, "processUuid");
    out->kind = strcmp(out->type, "Profile") == 0 ? jp_field_text(json, "kind") : NULL;
    out->seq = jp_field_integer(json, "seq");
    out->epoch_millis = jp_field_integer(json, "epochMillis");
    const json_t *start = json_object_get(json, "startMillis");
    out->start_millis = start ? json_integer_value(start) : out->epoch_millis;
    out->footprint = footprint;
    return 0;
}

int jp_record_parse(const char *line, size_t size, struct jp_record *out, struct jp_error *error)
{
    *out = (struct jp_record){0};
    if (size > JP_RECORD_MAX_BYTES)
        return jp_fail(error, -E2BIG, "a record may have %zu MiB at most",
                       JP_RECORD_MAX_BYTES >> 20);
    const struct jp_json_extent extent = jp_json_measure(line, size);
    int result = jp_limit_json(&extent, error);
    if (result == 0)
        result = parse(line, size, extent.footprint, out, error);
    if (result == 0)
        result = jp_limit_labels(json_object_get(out->json, "labels"), JP_MAX_PROCESS_LABEL_BYTES,
                                 error);
    if (result != 0)
        jp_record_free(out);
    return result;
}

int jp_record_parse_stored(const char *line, size_t size, struct jp_record *out,
                           struct jp_error *error)
{
    *out = (struct jp_record){0};
    return parse(line, size, jp_json_measure(line, size).footprint, out, error);
}

static int validate_profile(const json_t *json, struct jp_error *error)
{
    int result = check_fields(json, profile_fields, JP_COUNT(profile_fields), error);
    if (result != 0)
        return result;
    struct jp_decoded_profile profile;
    result = jp_profile_decode(json, &profile, error);
    if (result == 0)
        result = jp_limit_profile(&profile, error);
    jp_decoded_profile_free(&profile);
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

int jp_record_validate(const struct jp_record *record, struct jp_error *error)
{
    if (strcmp(record->type, "Profile") == 0)
        return validate_profile(record->json, error);
    if (strcmp(record->type, "MethodLatency") == 0)
        return validate_latency(record->json, error);
    return 0;
}

void jp_record_free(struct jp_record *record)
{
    json_decref(record->json);
    *record = (struct jp_record){0};
}

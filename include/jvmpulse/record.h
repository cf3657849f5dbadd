/* Reading one record. Types and fields that this version does not know are kept. */
#pragma once

#include "jvmpulse/util.h"

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JP_RECORD_MAX_BYTES ((size_t)64 << 20)
/* The field that marks a record whose process had yet to learn its appId or service. */
#define JP_IDENTITY_PENDING "identityPending"

/* The cause of a failure, in words for the user. */
struct jp_error {
    char text[512];
};

/* Sets the text and returns `code`. */
int jp_fail(struct jp_error *error, int code, const char *format, ...) JP_PRINTF(3, 4);

/* The strings point into `json`. */
struct jp_record {
    json_t *json;
    const char *type;
    const char *process_uuid;
    const char *kind; /* Of a Profile; otherwise NULL. */
    int64_t seq;
    int64_t epoch_millis;
    int64_t start_millis; /* What time ranges test: startMillis, or else epochMillis. */
    size_t footprint;     /* About how many bytes `json` takes. */
};

/*
 * Parses one line and checks its common fields. Returns 0, -EINVAL, -E2BIG past a limit of
 * record_limits.h, or -ENOMEM. After success, call jp_record_free().
 */
int jp_record_parse(const char *line, size_t size, struct jp_record *out, struct jp_error *error);
/* The same without those limits, for a line that a store took, perhaps under wider ones. */
int jp_record_parse_stored(const char *line, size_t size, struct jp_record *out,
                           struct jp_error *error);
/* Checks the content of the types that queries compute with, so that a stored record reads back. */
int jp_record_validate(const struct jp_record *record, struct jp_error *error);
void jp_record_free(struct jp_record *record);

/* A field's value; NULL or 0 if it is missing or has another type. */
const char *jp_field_text(const json_t *object, const char *key);
int64_t jp_field_integer(const json_t *object, const char *key);

/* Whether this is an object with only string values. */
bool jp_is_label_set(json_t *object);

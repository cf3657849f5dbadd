/* The fields of parsed records. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* A field's value; NULL or 0 if it is missing or has another type. */
const char *jp_field_text(const json_t *object, const char *key);
int64_t jp_field_integer(const json_t *object, const char *key);

/* Whether this is an object with only string values. */
bool jp_is_label_set(json_t *object);

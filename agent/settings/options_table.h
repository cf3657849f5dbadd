/* The options one by one: their names, defaults and values. Private to options*.c. */
#pragma once

#include "settings/options.h"

struct option_row;

struct option_type {
    /* Returns false, and changes nothing, if `text` is not a value of this option. */
    bool (*parse)(const struct option_row *row, const char *text, void *field);
    /* NULL if the option has no value. */
    json_t *(*show)(const struct option_row *row, const void *field);
    void (*release)(void *field);
    const char *bare_value; /* What the name alone means, if anything. */
    bool repeatable;
    /* With release(): makes a field that was copied bytewise its own. False if memory ran out. */
    bool (*unshare)(void *field);
};

struct option_row {
    const char *name;
    const struct option_type *type;
    size_t offset; /* Of its field in struct options. */
    const char *preset;
    const char *expects; /* Completes "expected ...". */
    int64_t min;
    int64_t max;
    bool can_be_off;
    const char *const *choices; /* In the order of the field's enum; ends with NULL. */
};

/* Ends with a row that has no name. */
extern const struct option_row option_rows[];

static inline void *option_field(const struct option_row *row, const struct options *options)
{
    return (char *)options + row->offset;
}

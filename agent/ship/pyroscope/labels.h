/*
 * A record's labels, within Pyroscope's default limits. The server moves each sample's labels into
 * those of its series, so the two share one limit on their number and must not share a name.
 */
#pragma once

#include "jvmpulse/model/block.h"

#include <jansson.h>

enum {
    PYROSCOPE_MAX_LABELS = 30,
    PYROSCOPE_MAX_VALUE = 2048,
    PYROSCOPE_SAMPLE_LABELS = 6
};

struct sample_labels {
    struct jp_label items[PYROSCOPE_SAMPLE_LABELS];
    size_t count;
    char values[PYROSCOPE_SAMPLE_LABELS][PYROSCOPE_MAX_VALUE + 1];
};

/* An object of strings. Warns of each label that it leaves out. NULL when memory runs out. */
json_t *pyroscope_series_labels(const json_t *record, const char *profile_name);

void pyroscope_sample_labels(struct jp_labels label_set, struct sample_labels *out);

/* How many of a text's bytes fit in `limit`, without cutting a character. NULL has none. */
size_t pyroscope_fit(const char *text, size_t limit);

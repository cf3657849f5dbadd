/* The labels query: the filter keys and values that occur in a selection's profiles. */
#pragma once

#include "query/query.h"

struct label_values {
    json_t *by_key; /* An array of strings for each key. Keys and values are sorted. */
};

/* These take a struct label_values. */
int labels_run(struct query *query, struct source *source, void *result, struct jp_error *error);
void labels_free(void *result);

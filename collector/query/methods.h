/*
 * The methods and endpoints queries: MethodLatency or EndpointLatency records, merged into a row
 * for each name and period.
 */
#pragma once

#include "jvmpulse/intern.h"
#include "jvmpulse/model/histogram.h"
#include "query/query.h"

/* What --by takes besides the keys of filters. */
#define BY_OVERLOAD "overload"

struct method_row {
    /* The key. */
    int64_t period;
    uint32_t class_name;
    uint32_t method_name; /* Or the endpoint, whose class is "". */
    uint64_t group;       /* The value of --by, as a name. Its width leaves the key no padding. */

    uint64_t count;
    int64_t start_millis; /* Of its first minute. */
    int64_t step_millis;  /* The length of its period; 0 for a total. */
    uint64_t thrown;
    uint64_t sum_nanos;
    uint64_t min_nanos;
    uint64_t max_nanos;
    struct jp_histogram histogram;
};

struct methods {
    struct jp_intern names;
    struct jp_intern rows; /* By period, and then by name. */
    bool of_endpoints;
    bool per_total;
    bool with_histograms;
    const char *by; /* NULL unless the rows are split. */
};

/* These take a struct methods. */
int methods_run(struct query *query, struct source *source, void *result, struct jp_error *error);
void methods_free(void *result);

static inline const char *methods_name(const struct methods *methods, uint32_t name)
{
    return jp_intern_entry(&methods->names, name);
}

/* In nanoseconds, for a rank from 0 to 1. The estimate stays within the exact least and most. */
uint64_t method_row_quantile(const struct method_row *row, double rank);

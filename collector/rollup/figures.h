/*
 * The content of any rollup but a profile's: records of the same type, without their identity.
 * Those of timed methods, endpoints, counted arguments and process metrics are merged without loss
 * of what queries read. For the others, see cluster_records.h, events.h and slow_calls.h.
 */
#pragma once

#include "select/rollup_store.h"

/*
 * Statistics of CpuAndMemory that no others can give, since their parts peak at different times:
 * the resident memory of a process and its children together, and that less the Java heap's.
 */
#define RSS_WITH_CHILDREN "withChildren.rssBytes"
#define RSS_OUTSIDE_HEAP "withChildren.outsideHeapBytes"
/* And the CPU time of a window, whose sum is true of windows of any length. */
#define WINDOW_CPU_MILLIS "windowCpuMillis"

/* Whether the records of this type have rollups of this sort. */
bool figures_roll_up(const char *type);
/* Whether they are metrics, whose rollups show the latest record with statistics of all. */
bool figures_are_metrics(const char *type);

/* `merged` starts as an empty object. The first two take no SlowCalls. Each returns 0 or a negative
 * errno. */
int figures_add(json_t *merged, const struct jp_record *record);
int figures_add_content(json_t *merged, const char *type, const struct rollup_content *content,
                        struct jp_error *error);
int figures_write(json_t *merged, const char *type, struct jp_buffer *out);

/* Adds a record of metrics, which may be a rollup's, to the value of a ROLLUP_FIELD. */
int figures_add_statistics(json_t *sums, const struct jp_record *record);

/* Sets `out` to a new array of the content's records. */
int figures_read(const struct rollup_content *content, json_t **out, struct jp_error *error);

/* SparkTasks records add up: the sum of any number of them is a record with the same fields. */
#pragma once

#include "jvmpulse/formats/record.h"

/*
 * Adds a record, raw or a rollup's, to `sum`, which starts as an empty object. The result does not
 * depend on the records' order. They may be of several processes: `longest` and `running` then come
 * from one each. A field of a wrong type and a negative number count as absent. Returns 0 or
 * -ENOMEM.
 *
 * `running` is that of the latest record, and tells what was under way at the sum's `endMillis`. If
 * the process has reported a later window, or has ended, those tasks are no longer running.
 */
int spark_tasks_add(json_t *sum, const json_t *record);

/* In such a sum: the time of the succeeded task at this place, from 0 for the shortest; or -1. */
int64_t spark_tasks_millis_at(const json_t *sum, int64_t place);

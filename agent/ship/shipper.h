/* Completes records, batches them, and hands each batch to every destination. */
#pragma once

#include "profilers/profiler.h"

/* Starts the destinations. `options` must outlive them. False if there is none. */
bool shipper_start(const struct options *options);

/* These two are for the window thread alone. Records leave at the next flush at the latest. */
struct record_sink *shipper_sink(void);
void shipper_flush(void);

/* Returns when all flushed records are delivered or given up, and by `deadline` in any case. */
void shipper_finish(int64_t deadline);

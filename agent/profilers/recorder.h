/* What the sampling profilers share: a table each, which becomes a Profile record when drained. */
#pragma once

#include "profilers/profiler.h"
#include "stacks/table.h"

struct recorder {
    const char *kind;
    const char *unit;
    bool is_level; /* Then an empty window is news, and gets a record too. */
    _Atomic int64_t period;
    _Atomic uint32_t depth;
    _Atomic bool ready;
    struct table table;
};

/* Prepares the table, the first time, and takes on the settings. False, with a status, if not. */
bool recorder_start(struct recorder *recorder, const struct options *options, int64_t period);

/* Signal-safe. Records weight that has no stack, under a marker. */
static inline void recorder_add_marker(struct recorder *recorder, const char *marker,
                                       struct sample sample)
{
    struct frame frame = frame_marker(marker);
    sample.stack = (struct stack){&frame, 1};
    table_add(&recorder->table, &sample);
}

/* Whether there is room to keep one more stack outside the tables. */
bool recorder_may_keep_stack(void);

void recorder_drain(struct recorder *recorder, JNIEnv *jni, const struct window *window,
                    struct record_sink *sink);

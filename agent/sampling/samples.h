/*
 * The only way in for samples. Each kind of profile has a table here, which a profiler starts, adds
 * to with sample_record(), and drains when a window ends.
 */
#pragma once

#include "jvmpulse/model/kind.h"
#include "sampling/table.h"
#include "settings/options.h"
#include "support/record_sink.h"

#include <jni.h>

/* Prepares the table, the first time, and takes on the settings. False, with a status, if not. */
bool samples_start(enum jp_kind_id kind, const struct options *options, int64_t period);

/* Signal-safe. The kind must have been started. Nothing of the sample is used after the call. */
void sample_record(enum jp_kind_id kind, const struct sample *sample);

/* Signal-safe. The period and the limit on a stack's frames that samples_start() was given. */
int64_t samples_period(enum jp_kind_id kind);
uint32_t samples_depth(void);

/* Whether there is room to keep one more stack from java_stack_read() outside the tables. */
bool samples_may_keep_stack(void);

/* The bytes that the tables share. A profiler that holds samples for long may borrow from them. */
int64_t samples_memory_limit(void);
/* To give an amount back, pass its negative. */
void samples_borrow_memory(int64_t bytes);

/*
 * Guards the names of frames and the matching of calls, which the window thread shares with a
 * report. Its holder may take it again. The functions that need it take it themselves.
 */
void samples_lock(void);
/* False if it was not to be had by then (jp_monotonic_nanos()). */
bool samples_lock_until(int64_t deadline);
void samples_unlock(void);

/* The names of the frames, innermost first. Without `jni` it does not enter the JVM. */
json_t *samples_name_stack(JNIEnv *jni, struct stack stack);

/* Names the kind's samples likewise, emits them as a block, and reports the losses. */
void samples_drain(enum jp_kind_id kind, JNIEnv *jni, const struct window *window,
                   struct record_sink *sink);

/* A sample of a block, or a part of one, that may lie inside a request or a timed call. */
struct call_sample {
    struct jp_sample sample;
    struct origin origin;
};

/* For the code that matches samples with calls. Both run within samples_drain(). */
struct call_matcher {
    /* The endpoint of a sample's request, which may be better known by now. */
    uint32_t (*endpoint_of)(const struct origin *origin);
    /* Gets every drain's block, even an empty one, with its samples that have an origin. */
    void (*match)(enum jp_kind_id kind, const struct jp_block *block,
                  const struct call_sample *samples, size_t count, struct record_sink *sink);
};

/* Call once, before the first drain. */
void samples_match_calls(const struct call_matcher *matcher);

/* Shared by samples.c and samples_sigsafe.c. */
extern struct sample_tables {
    struct table tables[JP_KIND_COUNT];
    _Atomic int64_t periods[JP_KIND_COUNT];
    _Atomic uint32_t call_samples[JP_KIND_COUNT]; /* Since the last drain. */
    _Atomic uint32_t depth;
} sample_tables;

/* Writes one profile in the pprof format, sample by sample. */
#pragma once

#include "jvmpulse/buffer.h"
#include "jvmpulse/model/block.h"
#include "jvmpulse/model/kind.h"

#define JP_PPROF_MAX_LABELS 16

struct jp_pprof_sample {
    uint64_t *locations; /* Innermost first. */
    size_t depth;
    int64_t values[JP_PPROF_MAX_TYPES]; /* One for each sample type. */
    const struct jp_label *labels;
    size_t label_count; /* Up to JP_PPROF_MAX_LABELS. */
};

struct jp_pprof_writer;

/* Both times are 0 where they are unknown. NULL when memory runs out. */
struct jp_pprof_writer *jp_pprof_begin(const struct jp_pprof_types *types, int64_t start_millis,
                                       int64_t end_millis);

/* The id, never 0, of a line in a function. Equal ones share an id. */
uint64_t jp_pprof_location(struct jp_pprof_writer *writer, const char *name, size_t size,
                           int64_t line);
void jp_pprof_add(struct jp_pprof_writer *writer, const struct jp_pprof_sample *sample);

/* The profile's bytes so far, before compression. */
size_t jp_pprof_size(const struct jp_pprof_writer *writer);

/* Appends the gzip form, and destroys the writer. Returns 0, or -ENOMEM for any call above. */
int jp_pprof_finish(struct jp_pprof_writer *writer, struct jp_buffer *out);

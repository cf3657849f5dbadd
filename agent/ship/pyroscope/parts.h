/* Writes one block as pprof profiles that each stay within Pyroscope's default limits. */
#pragma once

#include "jvmpulse/formats/pprof_writer.h"
#include "jvmpulse/model/block.h"

struct parts {
    const struct jp_block *block;
    bool labels_samples;
    size_t next_sample; /* Starts as 0. No part is left once it is the number of samples. */
};

/* Appends the next part, gzipped. Returns 0, or -ENOMEM, after which the rest is to be given up. */
int pyroscope_next_part(struct parts *parts, int64_t start_millis, struct jp_buffer *out);

/* Writes one Profile record as pprof profiles that each stay within Pyroscope's default limits. */
#pragma once

#include "jvmpulse/pprof_writer.h"
#include "jvmpulse/profile_decode.h"

struct parts {
    const struct jp_decoded_profile *profile;
    const struct jp_pprof_types *types; /* Of two sample types, the first takes the counts. */
    bool labels_samples;
    size_t next_sample; /* Starts as 0. No part is left once it is the profile's sample_count. */
};

/* Appends the next part, gzipped. Returns 0, or -ENOMEM, after which the rest is to be given up. */
int pyroscope_next_part(struct parts *parts, int64_t start_millis, int64_t end_millis,
                        struct jp_buffer *out);

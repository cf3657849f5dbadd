/* Reads the encoding that profile.h describes. */
#pragma once

#include "jvmpulse/profile.h"
#include "jvmpulse/record.h"

struct jp_profile_node {
    uint32_t parent; /* Always below the node's own number. */
    uint32_t frame;
    uint32_t line;
};

struct jp_profile_sample {
    uint32_t node;
    uint32_t label_set;
    uint64_t weight;
    uint64_t count;
};

/* Borrows from the record. Every index in it is in range. */
struct jp_decoded_profile {
    const json_t *frames;
    const char *frame_types;
    const json_t *label_sets;
    struct jp_profile_node *nodes; /* nodes[0] is the root. */
    size_t node_count;
    struct jp_profile_sample *samples;
    size_t sample_count;
};

/*
 * Returns 0, -EINVAL, -ENOMEM, or -ENOTSUP for a newer encoding. Whatever the result, `out` is to
 * be freed.
 */
int jp_profile_decode(const json_t *record, struct jp_decoded_profile *out, struct jp_error *error);
void jp_decoded_profile_free(struct jp_decoded_profile *profile);

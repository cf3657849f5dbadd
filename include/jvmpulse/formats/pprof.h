/* Writes a call tree in the pprof format. */
#pragma once

#include "jvmpulse/model/call_tree.h"

struct jp_pprof_header {
    const char *kind; /* NULL for plain counts. */
    const char *unit;
    bool has_lines;       /* A frame's name may end in ":LINE". */
    int64_t start_millis; /* Both 0 where the time is unknown. */
    int64_t end_millis;
};

/* Appends the gzip form of a linked tree. Returns 0 or -ENOMEM. */
int jp_pprof_encode(const struct jp_call_tree *tree, const struct jp_pprof_header *header,
                    struct jp_buffer *out);

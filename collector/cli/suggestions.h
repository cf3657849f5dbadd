/* Puts the user's own sources into the commands that a query's text suggests. */
#pragma once

#include "jvmpulse/buffer.h"

#include <stdio.h>

/* Set all but `line`. */
struct suggestions {
    FILE *out;
    const char *const *sources;
    size_t source_count;
    const char *const *access; /* Arguments that reach the source, such as a token's; to a NULL. */
    struct jp_buffer line;
};

/* A stream that writes to `out`; NULL when memory runs out. Closing it leaves `out` open. */
FILE *suggestions_open(struct suggestions *suggestions);

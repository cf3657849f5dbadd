/* A source over recordings or collapsed-stack files. It serves one query, and warns on stderr. */
#pragma once

#include "jvmpulse/buffer.h"
#include "jvmpulse/intern.h"
#include "select/source.h"

struct file_source {
    struct source source;
    size_t bad_lines; /* Skipped, each with a warning. A cut-off last line is not one. */

    const char *const *paths;
    size_t path_count;
    bool scanned;
    json_t *summaries;      /* By processUuid. Gathered on the way: a pipe reads only once. */
    json_t *selected_kinds; /* Likewise, of the selected profiles. */
    json_t *kinds;          /* These two likewise, of all profiles. */
    json_t *label_keys;
    struct jp_intern processes; /* Numbers for the keys of `seen`. */
    struct jp_intern seen;
    struct jp_buffer
        charges; /* For each process, the size_t that the limits hold for its summary. */
    struct query_limits *limits;
    /* Records that wait for a fact from a later record of their process; see process.h. */
    struct jp_buffer held;
    size_t held_bytes;
};

/* Borrows the paths. */
void file_source_init(struct file_source *files, const char *const *paths, size_t count);
void file_source_free(struct file_source *files);

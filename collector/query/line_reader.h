/* The lines of a plain or gzip file, without a byte-order mark, outer spaces or blank lines. */
#pragma once

#include "jvmpulse/buffer.h"
#include "jvmpulse/record.h"

#include <zlib.h>

struct line_reader {
    char *line; /* The caller may overwrite it. */
    size_t size;
    size_t number;
    bool unterminated; /* The file ended before this line's newline. */
    bool cut_off;      /* The gzip stream ended early. */

    gzFile file;
    struct jp_buffer text;
    size_t chunk_start;
    size_t chunk_end;
    char chunk[16384];
};

/* "-" is standard input. After success, call line_reader_close(). */
int line_reader_open(struct line_reader *reader, const char *path, struct jp_error *error);
/* Returns 1 for a line, 0 at the end, or a negative errno. */
int line_reader_next(struct line_reader *reader, struct jp_error *error);
void line_reader_close(struct line_reader *reader);

/* The lines of a plain or gzip file, without a byte-order mark, outer spaces or blank lines. */
#pragma once

#include "files/input.h"
#include "jvmpulse/buffer.h"

struct line_reader {
    char *line; /* The caller may overwrite it. */
    size_t size;
    size_t number;
    bool unterminated; /* The end or a cut came before this line's newline. */
    bool cut_off;      /* A cut has been met. */

    struct input input;
    struct jp_buffer text;
    size_t chunk_start;
    size_t chunk_end;
    char chunk[16384];
};

/* "-" is standard input. After success, call line_reader_close(). */
int line_reader_open(struct line_reader *reader, const char *path, struct jp_error *error);
/* Returns 1 for a line, 0 at the end, or a negative errno. */
int line_reader_next(struct line_reader *reader, struct jp_error *error);
/*
 * Like jp_record_parse() on the present line, but returns -ENODATA for what a cut left of a record.
 * If a whole record follows that on the same line, it becomes the line.
 */
int line_reader_parse(struct line_reader *reader, struct jp_record *record, struct jp_error *error);
void line_reader_warn_of_cut(const char *path);
void line_reader_close(struct line_reader *reader);

/*
 * The bytes of a plain or gzip file. A writer that was killed leaves a gzip member unfinished, and
 * the next agent appends to it; reading goes on with that agent's first member.
 */
#pragma once

#include "jvmpulse/formats/record.h"

#include <zlib.h>

enum input_state {
    INPUT_UNREAD,
    INPUT_PLAIN,
    INPUT_IN_MEMBER,
    INPUT_BETWEEN_MEMBERS,
};

struct input {
    uint64_t offset; /* Bytes taken from the file so far. */
    bool ended;      /* Nothing is left to read. */
    bool cut_off;    /* Some gzip member was unfinished. */

    int fd;
    enum input_state state;
    z_stream stream;
    bool drained; /* The file has no more than what is in `bytes`. */
    size_t start;
    size_t end;
    size_t clear_end; /* No agent's member starts in [start, clear_end), but the present one. */
    unsigned char bytes[16384];
};

/* "-" is standard input. After success, call input_close(), and do not move the struct. */
int input_open(struct input *input, const char *path, struct jp_error *error);
/* Returns the number of bytes, a negative errno, or 0 at a cut and at the end. */
int input_read(struct input *input, char *out, int capacity, struct jp_error *error);
void input_close(struct input *input);

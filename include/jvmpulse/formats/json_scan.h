/* Looks into a line before jansson parses it: to limit its size, and to find its bulk fields. */
#pragma once

#include "jvmpulse/buffer.h"

struct jp_json_extent {
    size_t nesting;
    size_t values;
    size_t containers;
    size_t footprint; /* About how many bytes the parsed form takes. */
};

/*
 * Measures a text before it is parsed, and allocates nothing. The text need not be valid: a parser
 * builds no more than this says. On the way it sets `values[i]` to the value of the outermost
 * object's member `names[i]`, or to {0}.
 */
struct jp_json_extent jp_json_measure(struct jp_span text, const char *const *names, size_t count,
                                      struct jp_span *values);

/* These take a token and the white space after it off the front. False if it is not there. */
bool jp_json_take_mark(struct jp_span *text, char mark);
/* Appends the string's content to `out`. */
bool jp_json_take_string(struct jp_span *text, struct jp_buffer *out);

/* Text as users and JVMs hand it over. */
#pragma once

#include "jvmpulse/buffer.h"

#include <jansson.h>

/* A JSON string from any bytes, as jp_buffer_put_utf8() takes them. NULL when memory runs out. */
json_t *jp_json_text(const char *bytes, size_t size);
json_t *jp_json_cstring(const char *text);

/* The most bytes, up to `limit`, that split no character. The text has at least that many. */
static inline size_t jp_utf8_prefix(const char *text, size_t limit)
{
    while (limit > 0 && (text[limit] & 0xC0) == 0x80)
        limit--;
    return limit;
}

/* Cuts white space from both ends, in place. */
char *jp_trim(char *text);

/*
 * Cuts a line off `*rest`, which becomes NULL after the last. A line ends in LF, CRLF or CR, and
 * loses the byte-order mark that any line of joined files may start with.
 */
char *jp_cut_line(char **rest);
/* A line that has been cut already, without that mark and without the white space around it. */
struct jp_span jp_line_content(const char *line, size_t size);

/* "10ms", "1.5s", "2 min", "14d", in any letter case. Return 0, -EINVAL or -ERANGE. */
int jp_parse_duration(const char *text, int64_t *nanos);
/* "512k", "32MB", "10GiB" (all base 1024), or plain bytes. */
int jp_parse_size(const char *text, int64_t *bytes);
/* "2%" or "0.5 %", in hundredths of a percent. */
int jp_parse_percent(const char *text, int64_t *hundredths);

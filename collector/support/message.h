/* Messages for people. They may quote users' text, so no control character is written raw. */
#pragma once

#include "jvmpulse/buffer.h"
#include "jvmpulse/formats/record.h"

#include <stdio.h>

/* The bytes of the C0 or C1 control character at `text`, whose last is its code; else 0. */
size_t control_size(const char *text);
/* Control characters, and the ASCII characters in `reserved`, become "_". */
void put_plain(struct jp_buffer *out, const char *text, const char *reserved);
void print_plain(FILE *out, const char *text);
/* One word of a shell command, in quotes if it needs them. */
void print_shell_word(FILE *out, const char *text);

/* One line on stderr, after the command's name. */
void print_message(const char *format, ...) JP_PRINTF(1, 2);

/* Adds to a list that is separated by commas. */
void list_append(struct jp_buffer *list, const char *item);
/* Adds to one that is separated by semicolons, unless the remark is empty. */
void remarks_append(struct jp_buffer *remarks, const char *remark);
/* Returns -EINVAL, with an error that names the valid choices. */
int fail_unknown(struct jp_error *error, const char *what, const char *given,
                 const struct jp_buffer *valid);

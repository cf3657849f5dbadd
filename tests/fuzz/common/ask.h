/* For targets whose input is a query on one line, `profile&format=tree&lines`, and then a file. */
#pragma once

#include "input.h"

/* Where the file starts. */
size_t ask_file_start(const uint8_t *bytes, size_t size);

/*
 * Runs the query on the file, and checks the form of the answer or the refusal. Returns what the
 * engine did. `answer` may be NULL.
 */
int ask(const char *query, struct input file, struct jp_buffer *answer);

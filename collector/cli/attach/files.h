/* Bounded reads of files that another process controls. */
#pragma once

#include "jvmpulse/buffer.h"

/*
 * Appends a regular file, up to 64 MiB of it, with `path` taken from the open folder `at`. Returns
 * 0 or negative errno; after 0, `out->data` is not NULL.
 */
int read_file_at(int at, const char *path, struct jp_buffer *out);

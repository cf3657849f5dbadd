/*
 * The destination that appends to a file or to stdout. A regular file that reaches half of `disk`
 * replaces its one older part. Several JVMs may share a file: each batch is written under flock().
 */
#pragma once

#include "ship/destination.h"

#include <sys/types.h>

/* Does no I/O. NULL when memory runs out. */
struct destination *file_destination(const char *pattern, int64_t disk_bytes);

/*
 * Replaces a cut last gzip member with a whole one that holds its whole lines. `fd` is the file,
 * locked and open for appending. Leaves alone what the agent cannot have written. Returns 0 or
 * negative errno.
 */
int gzip_tail_mend(const char *path, int fd, off_t size);

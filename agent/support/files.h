/* Whole reads and writes. Both return 0 or negative errno. */
#pragma once

#include <sys/types.h>

/* Waits for a descriptor that does not block. */
int write_all(int fd, const void *bytes, size_t size);

/* -ENODATA if the file ends too soon. */
int read_at(int fd, off_t offset, size_t size, void *out);

/* A gzip member that a killed writer left cut would make all that follows it unreadable. */
#pragma once

#include <sys/types.h>

/*
 * Replaces a cut last member with a whole one that holds its whole lines. `fd` is the file, locked
 * and open for appending. Leaves alone what the agent cannot have written. Returns 0 or negative
 * errno.
 */
int gzip_tail_mend(const char *path, int fd, off_t size);

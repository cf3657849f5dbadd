/*
 * The label `peer`: what is at the other end of a descriptor. Only the wall thread calls these.
 * They use no DNS, reach no file system but /proc, and change nothing about the descriptor.
 */
#pragma once

#include "sampling/labels.h"

#include <limits.h>

#define PEER_SIZE 160

extern const struct label_key peer_label;

/* What /proc/self/fd says of a descriptor. A socket's text tells it from every other socket. */
struct descriptor {
    int fd;
    char target[PATH_MAX];
};

/* False if it is not open. */
bool descriptor_read(int fd, struct descriptor *descriptor);
bool descriptor_is_socket(const struct descriptor *descriptor);

/*
 * False if it has no peer, as a listening socket or a selector has none. The caller must check
 * afterwards that the descriptor has not been closed meanwhile.
 */
bool peer_name(const struct descriptor *descriptor, char name[PEER_SIZE]);

/* The destination that posts to a jvmpulse collector. */
#pragma once

#include "ship/destination.h"

/* Is given the body of each successful reply, on a sender's thread. It must not block. */
typedef void collector_reply_handler(const char *body, size_t size);

/* Call once, before any destination is started. */
void collector_set_reply_handler(collector_reply_handler *handler);

/* Does no I/O. NULL when memory runs out. */
struct destination *collector_destination(const char *base_url, const char *token_file,
                                          const char *ca_file);

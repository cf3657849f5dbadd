/* One deadline for all waits of an attach. An interrupt ends it early, so files are still removed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void patience_begin(int64_t timeout_ns);

/* Sleeps a moment, or less if `fd` (which may be -1) has input. False once the time is up. */
bool patience_wait(int fd);

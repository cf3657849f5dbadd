/*
 * One deadline for all waits of an attach. SIGINT, SIGTERM and SIGHUP only make it expire, so that
 * the command still removes its files.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void deadline_start(int64_t timeout_ns);

/* Sleeps 10 ms, or less if `fd` (which may be -1) has input. False once the deadline is past. */
bool deadline_wait(int fd);

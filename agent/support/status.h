/*
 * What the agent has to say about itself, gathered for AgentStatus. Any thread may call these, but
 * no signal handler: handlers count in atomics, which their profiler passes on when it drains.
 */
#pragma once

#include "jvmpulse/buffer.h"
#include "jvmpulse/util.h"

#include <jansson.h>
#include <stdint.h>

/* Writes one line, "jvmpulse: ...", to stderr. */
void log_line(const char *format, ...) JP_PRINTF(1, 2);

/* Logs the warning once, and lists it under `warnings`. */
void status_warn(const char *format, ...) JP_PRINTF(1, 2);

/* Sets or removes `off.<feature>`, the reason why something does not work here. Logs nothing. */
void status_off(const char *feature, const char *format, ...) JP_PRINTF(2, 3);
void status_on(const char *feature);
/* A copy of that reason, or NULL. */
json_t *status_why_off(const char *feature);

/* Takes over the value of `control`. */
void status_control(json_t *report);

/* Adds to `dropped.<what>`, a count since the start. `what` is a literal; 0 does nothing. */
void status_dropped(const char *what, uint64_t count);

/* Adds `warnings`, `off`, `dropped` and `control`. */
void status_describe(json_t *status);

/*
 * Until called with NULL, what the calling thread logs, warns of or finds off is appended to
 * `lines` and kept from stderr, for the person who asked for a change. Returns the former buffer.
 */
struct jp_buffer *status_relay(struct jp_buffer *lines);

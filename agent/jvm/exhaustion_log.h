/*
 * Once an agent listens to ResourceExhausted, newer JDKs log each such event as an error, on the
 * application's own output. This keeps that line from stdout and stderr.
 */
#pragma once

#include <stdbool.h>

/* Before the event is switched on. False if the JVM's calls cannot be redirected. */
bool exhaustion_log_mute(void);

/* First thing in the event's callback. */
void exhaustion_log_end_line(void);

/*
 * Remote overrides: the run and the probes that a collector puts on top of the local settings.
 *
 * Each reply from the collector holds the whole desired state. A thread, which starts with the
 * first state that is not empty, brings the settings into line with it, ends runs and probes on
 * time, and reports the outcome under `control` in AgentStatus.
 */
#pragma once

#include "jvmpulse/desired_state.h"

/* Takes the body of a reply, and waits for nothing. Ignores all but this process's desired state.
 */
void remote_receive(const char *body, size_t size);

/*
 * One step of that thread. Applies `desired` as far as the option `control` allows, and ends what
 * has expired. `desired` is NULL if no reply has come since the last step. Returns the time of the
 * next expiry, on jp_monotonic_nanos().
 */
int64_t remote_reconcile(const struct jp_desired_state *desired);

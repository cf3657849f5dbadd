/* One request to the agent and its reply, through a private folder that the JVM can reach. */
#pragma once

#include "cli/attach/target.h"
#include "jvmpulse/buffer.h"

/*
 * Enters the target, and has it load `agent`, or a copy if it cannot reach that file. With
 * `prefers_loaded`, an agent that it already has is tried first. False after a message.
 */
bool exchange_run(const struct target *target, const char *agent, bool prefers_loaded,
                  const struct jp_buffer *request, struct jp_buffer *reply);

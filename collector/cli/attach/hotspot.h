/* HotSpot's attach protocol, version 1. For use after target_enter(). */
#pragma once

#include "cli/attach/target.h"
#include "jvmpulse/buffer.h"

/*
 * Asks the JVM to load an agent, and appends whatever it answers. Whether the agent ran cannot be
 * told from that on every release. False, after a message, if the JVM gave no answer.
 */
bool hotspot_load_agent(const struct target *target, const char *library, const char *options,
                        struct jp_buffer *answer);

/* Probes: "time this method in these processes". */
#pragma once

#include "control/targets.h"
#include "jvmpulse/desired_state.h"

control_step probes_list, probes_switch;

/* Brings an open probe up to date with its process's last AgentStatus. */
void probe_settle(json_t *probe, const json_t *summary);
/* Adds an open probe to its process's desired state, if it is still wanted. */
void probe_add_to_desired(const json_t *probe, struct jp_desired_state *desired);

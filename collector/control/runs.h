/* Runs: "profile these processes now, for so long". */
#pragma once

#include "control/targets.h"
#include "jvmpulse/desired_state.h"

control_step runs_list, runs_start, runs_stop;

/* Brings an open run up to date with its process's last AgentStatus. */
void run_settle(json_t *run, const json_t *summary);
/* Adds an open run to its process's desired state, if it is still wanted. */
void run_add_to_desired(json_t *run, const json_t *summary, struct jp_desired_state *desired);

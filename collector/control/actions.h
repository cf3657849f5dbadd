/* What controls.c does within one transaction. Private to this folder. */
#pragma once

#include "jvmpulse/desired_state.h"
#include "store/store.h"

#define CONTROL_MAX_PROCESSES 256

typedef int control_step(struct control_set *set, json_t *request, json_t **reply,
                         struct jp_error *error);
control_step runs_list, runs_start, runs_stop, probes_list, probes_switch;

/* Bring an open control up to date with its process's last AgentStatus. */
void run_settle(json_t *run, const json_t *summary);
void probe_settle(json_t *probe, const json_t *summary);

/* Add an open control to its process's desired state, if it is still wanted. */
void run_add_to_desired(json_t *run, const json_t *summary, struct jp_desired_state *desired);
void probe_add_to_desired(const json_t *probe, struct jp_desired_state *desired);

/* Probes: "time this method in these processes", or "in every process of this service". */
#pragma once

#include "control/targets.h"
#include "jvmpulse/desired_state.h"

/* Their replies hold each service's probe as it is stored; see services_expand_probes(). */
control_step probes_list, probes_switch;

/* All that can be checked of a request for probes_switch() without the store. 0 or -EINVAL. */
int probes_check_request(json_t *request, struct jp_error *error);

/* Brings an open probe up to date with its process's last AgentStatus. */
void probe_settle(json_t *probe, const json_t *summary);
/*
 * The patterns that a process is to time: its own and its service's, oldest first, as far as they
 * fit. `service` may be NULL. If given, it saves reading the summary for other services' probes.
 */
void probes_wanted(struct control_set *set, const char *process_uuid, const char *service,
                   struct jp_desired_probes *out);

bool is_service_probe(const json_t *control);
/* The row of a service's probe in one process, or with a NULL summary, while none is live. */
json_t *service_probe_describe(const json_t *probe, const json_t *summary);

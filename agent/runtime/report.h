/* AgentStatus's `control`: what became of the collector's orders. One thread writes it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Whether the run has been started or refused, among the last 1,024. */
bool report_knows_run(const char *id);
void report_run_started(const char *id);
/* A NULL `failure` means that it finished. The run need not have started. */
void report_run_ended(const char *id, const char *failure);

/* Takes over the array. */
void report_probes(json_t *latest);

/* Has an AgentStatus sent now, if anything has changed. The caller holds the turn. */
void report_publish(void);

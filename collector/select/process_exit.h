/* Why a process ended: what its agent reported, or else what its last figures show. */
#pragma once

#include "select/process_row.h"

/* That of a process that is live or stopped. */
#define NO_CAUSE PROCESS_CAUSES

enum process_cause process_exit_cause(const struct process_row *row, enum process_status status);

/*
 * Sets `*out` to the `exit` that docs/cli.md describes, or to NULL if there is no cause.
 * Both return 0 or -ENOMEM. A row has only the innermost frames of the stack.
 */
int process_exit_of_row(const struct process_row *row, enum process_status status, json_t **out);
int process_exit_of_summary(const json_t *summary, enum process_status status, json_t **out);

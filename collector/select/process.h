/*
 * The summary of a process: what its records, taken together, say about it.
 *
 * A Spark process learns its application's id or name only once it runs, and marks its records
 * with JP_IDENTITY_PENDING until then. Sources complete those with what it first knew.
 */
#pragma once

#include "jvmpulse/record.h"

/* Accepts a record's fields or any subset of them. */
bool identity_is_pending(const json_t *fields);

/* What a summary holds for completing records, or NULL. */
json_t *first_identity(const json_t *summary);

/* Keeps that in the summary, whatever the order of the records. Returns 0 or -ENOMEM. */
int first_identity_note(json_t *summary, const struct jp_record *record);

/* Completes pending fields; does nothing to others, or if `first` is NULL. Returns 0 or -ENOMEM. */
int identity_complete(json_t *fields, const json_t *first);

/*
 * Folds a record into the summary of its process, which starts as an empty object: processUuid,
 * service, host, pid, appId, role, executor, pod, containerId, labels, firstMillis, lastMillis,
 * firstIdentity, and the latest info, agentStatus and cpuAndMemory. Order and repeats do not
 * matter. Returns 0 or -ENOMEM.
 */
int process_summary_add(json_t *summary, const struct jp_record *record);

/* A copy without the records, for those who keep many summaries. NULL when memory runs out. */
json_t *process_summary_brief(json_t *summary);

/* "live", "exited", "stopped" or "vanished". */
const char *process_status(const json_t *summary, int64_t now_millis);
/* Whether the process would have reported within so long a time, were it live. */
bool process_silence_is_long(const json_t *summary, int64_t silence_millis);

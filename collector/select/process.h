/*
 * The summary of a process: what its records, taken together, say about it.
 *
 * Two facts are not in every record that they apply to, so the summary supplies them:
 *   - A Spark process learns its application's id or name only once it runs, and marks its records
 *     with JP_IDENTITY_PENDING until then. They are completed with what it first knew.
 *   - Only ProcessInfo has the agent's version.
 * selection.h does that for every source.
 */
#pragma once

#include "jvmpulse/formats/record.h"

/* The field of ProcessInfo that has the agent's version. */
#define AGENT_VERSION "agentVersion"
#define PROCESS_START "processStartMillis"
/* Fields of AgentStatus. */
#define DEADLOCKED_THREADS "deadlockedThreads"
#define OUT_OF_MEMORY_ERRORS "outOfMemoryErrors"
#define STATUS_EXIT "exit"
/* The fields of a summary that hold its latest ProcessInfo, AgentStatus and CpuAndMemory. */
#define SUMMARY_INFO "info"
#define SUMMARY_STATUS "agentStatus"
#define SUMMARY_USAGE "cpuAndMemory"
#define SUMMARY_RECORDS 3
extern const char *const summary_records[SUMMARY_RECORDS];
/* The fields that process_summary_note_arrival() adds. */
#define SUMMARY_FIRST_ARRIVAL "firstArrivalMillis"
#define SUMMARY_LAST_ARRIVAL "lastArrivalMillis"
/* About what process_late_facts() takes. */
#define PROCESS_LATE_FACTS_BYTES 1024

/* Accepts a record's fields or any subset of them. */
bool identity_is_pending(const json_t *fields);
/* Whether the summary can complete pending fields. It may be NULL, here and below. */
bool identity_is_known(const json_t *summary);
/* Completes pending fields if it can, and does nothing to others. Returns 0 or -ENOMEM. */
int identity_complete(json_t *fields, const json_t *summary);

/* NULL until the process's ProcessInfo has come. */
const char *process_agent_version(const json_t *summary);

/* The least of a summary that serves the functions above. NULL when memory runs out. */
json_t *process_late_facts(const json_t *summary);

/*
 * Folds a record into the summary of its process, which starts as an empty object: processUuid,
 * service, host, pid, appId, role, executor, pod, containerId, labels, firstMillis, lastMillis,
 * firstIdentity, and the latest info, agentStatus and cpuAndMemory. Order and repeats do not
 * matter. Returns 0 or -ENOMEM.
 */
int process_summary_add(json_t *summary, const struct jp_record *record);

/* For a store: a record that it did not have came at this time. Returns 0 or -ENOMEM. */
int process_summary_note_arrival(json_t *summary, int64_t arrival_millis);

/* A copy for users: without the arrivals, and cleaned as below. NULL when memory runs out. */
json_t *process_summary_shown(const json_t *summary);
/* Removes the known fields that have a wrong type. `key` is one of summary_records. */
void process_record_clean(const char *key, json_t *record);
/*
 * Sets `*out` to a cleaned copy of the known fields of an AgentStatus's `exit`, or to NULL if that
 * gives no cause. Returns 0 or -ENOMEM.
 */
int process_exit_reported(const json_t *status, json_t **out);
/* Whether it is a number of epoch milliseconds that can be printed as a date. */
bool process_is_time(const json_t *value);

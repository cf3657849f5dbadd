/* What runs and probes have in common: each is asked of processes, and has a status in each. */
#pragma once

#include "store/store.h"

#define CONTROL_MAX_PROCESSES 256

/* Carries out a request within one edit of the store's controls. */
typedef int control_step(struct control_set *set, json_t *request, json_t **reply,
                         struct jp_error *error);

bool field_is(const json_t *object, const char *key, const char *value);
bool field_is_true(const json_t *object, const char *key);

/* Checks that the request has no other fields than `known`, which ends with NULL. */
int request_check_fields(json_t *request, const char *const *known, struct jp_error *error);
/* The same, and that it names known processes. */
int targets_check(struct control_set *set, json_t *request, const char *const *known,
                  struct jp_error *error);

/* Why the process will not report again, or NULL. */
const char *target_ended(const json_t *summary);
/* Why it seems to be gone, or NULL. It may yet come back, as after the collector was down. */
const char *target_silent(const json_t *summary);
/* The process's option `control`; NULL if it has not said. */
const char *target_permission(const json_t *summary);
/* Whether a live process would have reported since then. */
bool target_is_overdue(const json_t *summary, int64_t since_millis);
/* AgentStatus's `control.LIST`, and its entry that has this value. Either may be NULL. */
json_t *target_reports(const json_t *summary, const char *list);
json_t *target_report(const json_t *summary, const char *list, const char *key, const char *value);
json_t *find_entry(const json_t *array, const char *key, const char *value);

/* NULL if there is none. */
json_t *control_find(struct control_set *set, const char *type, const char *name,
                     const char *process_uuid);
/* Open and pending. */
json_t *control_create(const char *type, const char *name, const char *process_uuid);
/* Closes the control for good. Does nothing if `reason` is NULL. */
void control_fail(json_t *control, const char *reason);
/* Copies those of the fields that `from` has. `keys` ends with NULL. */
void copy_fields(json_t *to, const json_t *from, const char *const *keys);

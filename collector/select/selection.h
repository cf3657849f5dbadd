/* Filter keys, and what a selection means. No source interprets a filter: each asks here. */
#pragma once

#include "select/source.h"

/* The key whose value is the version of a process's agent. */
#define FILTER_KEY_AGENT "agent"

/*
 * A key that this version does not declare still works as a sample's label, in filters and in `by`:
 * a newer agent may send it, and the source's label_keys() tells whether one has.
 */
bool filter_key_is_declared(const char *key);
/* A label that ties a sample to its call. Users never see it, and cannot name it. */
bool filter_key_is_internal(const char *key);
/* If false, it labels processes. */
bool filter_key_labels_samples(const char *key);
/* Adds the declared keys to a list of choices; see list_append(). */
void filter_keys_list(struct jp_buffer *list);

/* The keys in turn, from 0, without those of the form label.KEY; NULL after the last. */
const char *filter_key_name(size_t index, bool *per_sample);

/* A key's value in a record's or summary's fields, or in a label set; "" where there is none. */
const char *filter_value(const char *key, const json_t *fields, const struct jp_labels *label_set);
/* The same for a key of processes, in a row of their index. */
const char *filter_row_value(const char *key, const struct process_row *row);
/*
 * The inverse of filter_value(), for a key of processes; it ignores any other. Takes over `value`,
 * which may be NULL after a failure. Returns 0 or -ENOMEM.
 */
int filter_set_value(const char *key, json_t *fields, json_t *value);

bool selection_has_label_set(const struct selection *selection, struct jp_labels label_set);
/* Whether the value passes the filters on its key. */
bool selection_allows(const struct selection *selection, const char *key, const char *value);

/*
 * The rest is for sources. A record's own fields do not always tell whether it is selected; see
 * process.h. So a source passes the summary of the record's process too, or its late facts. That
 * may be NULL where selection_needs_more() is false without it.
 */

/* Takes the kind as a record has it, or "" for a record that is no Profile. */
bool selection_has_kind(const struct selection *selection, const char *kind);

/* Whether the selection needs a fact that neither these fields nor this summary has. */
bool selection_needs_more(const struct selection *selection, const json_t *fields,
                          const json_t *summary);
/* Whether it needs the agent's version, and so the summary of every process. */
bool selection_uses_agent(const struct selection *selection);

/*
 * Completes the record and visits it if it is selected. Every record that a source yields goes
 * through here. Returns 0, -ENOMEM, -E2BIG once the query's time is up, or the visitor's result.
 */
int selection_visit(const struct selection *selection, const struct jp_record *record,
                    const json_t *summary, record_visitor visit, void *context);

/*
 * Completes the fields that a series of records have in common, and tests them, so that a store can
 * skip the whole series. Returns 1 if it passes, 0 if not, or -ENOMEM.
 */
int selection_judge(const struct selection *selection, json_t *fields, const json_t *summary);
/*
 * Visits a process if it passes the filters and reported during the time range. Returns 0, -E2BIG
 * once the query's time is up, or the visitor's result.
 */
int selection_visit_process(const struct selection *selection, const struct process_row *row,
                            process_visitor visit, void *context);
/* The same, for a process of which only the summary is at hand. It can also return -ENOMEM. */
int selection_visit_summary(const struct selection *selection, const json_t *summary,
                            process_visitor visit, void *context);
/*
 * For an index of processes: PROCESS_UUID, PROCESS_APP_ID or PROCESS_SERVICE, the first of them
 * that the selection limits to some values, none of them empty; or PROCESS_TEXTS. Adds those values
 * to the object `values` as its keys. Returns -ENOMEM when memory runs out.
 */
int selection_narrow(const struct selection *selection, json_t *values);

/* False if the filters name processes, and not this one. A NULL uuid may be any. */
bool selection_may_have_process(const struct selection *selection, const char *uuid);

/* If false, every series passes. */
bool selection_filters_processes(const struct selection *selection);
/* False if the record is not selected, whatever its process's summary will say. */
bool selection_may_have(const struct selection *selection, const struct jp_record *record);

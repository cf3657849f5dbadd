/* Filter keys, and the tests that a selection makes. */
#pragma once

#include "select/source.h"

/*
 * Says whether `key` labels samples or processes. A key that this version does not declare fails,
 * with the list of those that it does. It still works as a sample's label, in filters and in `by`:
 * a newer agent may send it, and the source's label_keys() tells whether one has.
 */
int filter_key_check(const char *key, bool *per_sample, struct jp_error *error);
bool filter_key_labels_samples(const char *key);

/* The keys in turn, from 0, without those of the form label.KEY; NULL after the last. */
const char *filter_key_name(size_t index, bool *per_sample);

/* A key's value in a record's or summary's fields, or in a label set; "" where there is none. */
const char *filter_value(const char *key, const json_t *fields, const struct jp_labels *label_set);

/* Whether the process filters hold for a record's or a summary's fields. */
bool selection_has_process(const struct selection *selection, const json_t *fields);
bool selection_has_record(const struct selection *selection, const struct jp_record *record);
bool selection_has_label_set(const struct selection *selection, struct jp_labels label_set);
/* Whether a process passes the filters and reported during the time range. */
bool selection_has_summary(const struct selection *selection, const json_t *summary);

/* Like source->records(), but visits exactly the selected records. */
int selection_scan(const struct selection *selection, struct source *source, record_visitor visit,
                   void *context, struct jp_error *error);
/* The same in any order, for a visitor that needs no stacks; see source->outlines(). */
int selection_scan_outlines(const struct selection *selection, struct source *source,
                            record_visitor visit, void *context, struct jp_error *error);

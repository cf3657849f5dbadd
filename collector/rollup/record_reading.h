/* On files, these do what source.h says of the operations with the same names. */
#pragma once

#include "rollup/reading.h"

/* The records of a rollup are described in figures.h and the headers that it names. */
int read_records(struct source *source, const struct selection *selection, struct reading *reading,
                 record_visitor visit, void *context, struct jp_error *error);
int read_outlines(struct source *source, const struct stack_query *query, struct reading *reading,
                  record_visitor visit, void *context, struct jp_error *error);
int read_kinds(struct source *source, const struct selection *selection, json_t *kinds,
               struct jp_error *error);
int read_label_keys(struct source *source, const struct selection *selection, const char *wanted,
                    json_t *keys, struct jp_error *error);

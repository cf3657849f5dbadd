/* The stored records as a source for queries. */
#pragma once

#include "select.h"

/* Sets the reader's operations. */
void clickhouse_reader_init(struct clickhouse_reader *reader);

/* As load_summaries in controls.h. */
int clickhouse_read_summaries(const struct clickhouse_reader *reader, const json_t *uuids,
                              json_t *summaries, struct jp_error *error);

/* Runs a statement whose columns are a record's text and `first_known`. */
int clickhouse_read_records(struct select *select, record_visitor visit, void *context,
                            struct jp_error *error);

/* As source.stacks. The tree must be empty, since a second attempt starts it afresh. */
int clickhouse_read_stacks(struct source *source, const struct stack_query *query,
                           struct jp_call_tree *tree, struct jp_error *error);

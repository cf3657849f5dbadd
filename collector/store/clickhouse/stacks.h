/* Summing stacks in ClickHouse. */
#pragma once

#include "select/source.h"

/* The `stacks` of a clickhouse_reader. The tree must be empty: a second attempt starts it afresh.
 */
int clickhouse_read_stacks(struct source *source, const struct stack_query *query,
                           struct jp_call_tree *tree, struct jp_error *error);

/* Summing a flame graph from sketches. */
#pragma once

#include "select/source.h"

/* The `stacks` of a source that reader_open() made. It decodes the records where it must. */
int sketch_sum_stacks(struct source *source, const struct stack_query *query,
                      struct jp_call_tree *tree, struct jp_error *error);

/*
 * Most stacks occur once, and end in nodes too narrow to be shown. So ClickHouse cuts each stack
 * after its first narrow node, and sums again. It tells wide from narrow by a sample, with a broad
 * margin. The sums are exact all the same, and show afterwards whether every cut was allowed.
 */
#pragma once

#include "summing.h"

/* Sets `out` to a total that no shown node is below. */
int prune_find_least(const struct summing *summing, uint64_t *out, struct jp_error *error);

/* Its columns: roots, total, whether there is a stack, whether it was cut as narrow, and path. */
void prune_put_statement(struct select *select, const struct summing *summing, uint64_t least);

/* Returns 0, -ENOMEM, or -EAGAIN if a node in `cut_nodes` is not narrow after all. */
int prune_check(const struct summing *summing, uint64_t least, struct jp_error *error);

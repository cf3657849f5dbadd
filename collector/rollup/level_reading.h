/* Reads enough profiles of a level to follow each process over its own part of a range. */
#pragma once

#include "rollup/reading.h"

/*
 * Visits, in any order and perhaps twice, each process's latest profile and about one for each of
 * its steps (see select/levels.h). It may visit many more, whose stacks then cost nothing unless
 * they are decoded. Returns 0 or a negative errno.
 */
int read_levels(struct source *source, const struct selection *selection, struct reading *reading,
                record_visitor visit, void *context, struct jp_error *error);

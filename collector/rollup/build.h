/* Building the rollups of some slots from their inputs. */
#pragma once

#include "rollup/survey.h"

/*
 * Builds and publishes slots from survey_next(), of one level and in ascending order. The shorter
 * slots inside them must be current in `survey`. Returns 0 or a negative errno.
 */
int build_slots(struct source *source, const struct survey *survey, struct slot *slots,
                size_t count, struct jp_error *error);

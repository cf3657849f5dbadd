/* What is not known of an application, and why. `sentences` is an array. */
#pragma once

#include "query/application.h"

/* Sets `*has_fault` if an agent has turned off something that the matrix would show. */
int missing_find(const struct matrix *matrix, json_t *sentences, bool *has_fault,
                 struct jp_error *error);
/* After match_rows(): what has kept the stages of two runs from being matched. */
int missing_find_in_baseline(const struct matrix *matrix, const struct matrix *base,
                             json_t *sentences, struct jp_error *error);
/* Returns 0 or -ENOMEM. */
int missing_add(json_t *sentences, const char *format, ...) JP_PRINTF(2, 3);

/* Which of a Flink job's operators hold the others up. */
#pragma once

#include "query/application.h"

/* Sets `holds_up` in the rows of a matrix of operators. Returns 0 or a negative errno. */
int back_pressure_find(struct query *query, struct source *source, struct matrix *matrix,
                       struct jp_error *error);

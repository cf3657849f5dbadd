/*
 * Which of a Flink job's operators hold the others up. The matrix has each subtask's time, and the
 * FlinkTask records say which operator reads from which.
 *
 * A back-pressured operator waits for the slowest of those that read from it, and that one has no
 * time to idle. If it is back-pressured itself, the cause lies further downstream. If it is busy,
 * it is the cause. Subtasks are judged one by one, since one hot key is enough to stall a job.
 */
#pragma once

#include "query/application.h"

/* Sets `holds_up` in the rows of a matrix of operators. Returns 0 or a negative errno. */
int back_pressure_find(struct query *query, struct source *source, struct matrix *matrix,
                       struct jp_error *error);

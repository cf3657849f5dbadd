/* The labels that the names of Flink's threads and jobs stand for. */
#pragma once

#include "sampling/thread_labels.h"

/*
 * With the longest operator, `thread`, `subtask`, `state` and `wait`, this leaves a label set room
 * for a peer of 100 bytes.
 */
#define FLINK_JOB_SIZE 97

/* As the functions of struct thread_labeler. */
bool flink_fit_name(const char *name, char fitted[THREAD_NAME_SIZE]);
bool flink_label_name(const char *name, struct label_set *labels);

/* These take a name that has been fitted. */

/* The operator that a task's own thread is named after. False if the name has another form. */
bool flink_operator_of(const char *name, char operator_name[THREAD_NAME_SIZE]);

/*
 * For a thread that Flink starts to serve one task: the end of its name, which is the name of the
 * task's own thread, or "" if it does not name the task. NULL for any other thread.
 */
const char *flink_served_task(const char *name);

/*
 * The value of `job`. Flink names the job of a SQL query after its text, which can hold private
 * values. Such a name becomes its first keyword and the start of the job's id.
 */
void flink_job_label(const char *name, const char *job_id, char label[FLINK_JOB_SIZE]);

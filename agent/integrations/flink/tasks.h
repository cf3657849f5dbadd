/*
 * Follows the threads of Flink's tasks, as `flink_profiler`: labels each with its job, and has the
 * job's graph recorded.
 *
 * A task's own thread runs a Task, which knows its job. A helper thread has no such field, and its
 * name fits the same operator in every job. But the task that starts it passes on its context class
 * loader, of which Flink makes one for each job. So a helper has the job of the tasks that it fits
 * by both name and loader, and has none if those belong to several jobs.
 */
#pragma once

#include <jni.h>

/* The Task that a thread runs, or NULL. It leaves a few local references. */
jobject flink_task_of(JNIEnv *jni, jobject thread);

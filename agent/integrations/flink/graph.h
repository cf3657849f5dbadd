/*
 * The FlinkTask records, from which the collector puts a job's graph together. A task knows only
 * the ids of the data sets that it reads and writes; its neighbours may run in other processes.
 */
#pragma once

#include "support/record_sink.h"

#include <jni.h>

/* On any Java thread: keeps a record of the Task's vertex for the end of the window. */
void flink_graph_note(JNIEnv *jni, jobject task, const char *job, const char *operator_name);

/* Emits one record for each vertex that has been noted since the last call. */
void flink_graph_drain(const struct window *window, struct record_sink *sink);

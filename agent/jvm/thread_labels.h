/* The labels that a thread's name stands for. Spark's stage and task are the sample table's job. */
#pragma once

#include "jvm/threads.h"
#include "jvmpulse/model/block.h"

#define THREAD_LABELS_MAX 3

/* Copies a name into the room that a thread has for it, keeping all that its labels need. */
void thread_name_fit(const char *name, char fitted[THREAD_NAME_SIZE]);

/* Returns the number of labels. Their values are literals or point into `name`, which changes. */
size_t thread_labels(char *name, struct jp_label labels[THREAD_LABELS_MAX]);

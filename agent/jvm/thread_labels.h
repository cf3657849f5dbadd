/* The labels that a thread's name stands for. */
#pragma once

#include "jvmpulse/profile.h"

#define THREAD_LABELS_MAX 1

/* Returns the number of labels. Their values point into `name`, which is changed. */
size_t thread_labels(char *name, struct jp_label labels[THREAD_LABELS_MAX]);

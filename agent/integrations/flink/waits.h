/*
 * Why a Flink task's thread sleeps. Its stack does not say: it waits in its mailbox both for input
 * and for room in its output. The timers behind Flink's own metrics do.
 */
#pragma once

#include "sampling/thread_labels.h"

/* Adds `wait` as "backPressured", "idle" or "other", if the thread does a task's work. */
void flink_label_sleeper(const struct sleeper *sleeper, struct label_set *labels);

/*
 * Why a Flink task's thread sleeps. Its stack does not say: it waits in its mailbox both for input
 * and for room in its output. The timers behind Flink's own metrics do, and are read here as plain
 * fields, so that no Java code runs and no lock is taken.
 */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

#define FLINK_WAIT_OTHER "other"
#define FLINK_PATH_MAX 4
#define FLINK_TIMERS_MAX 3

/* One thread's way to its timers. It starts as zeros, and holds no reference. */
struct flink_task {
    bool is_settled;
    uint8_t timer_count; /* 0 unless the thread is a task's. */
    jfieldID path[FLINK_PATH_MAX];
    struct flink_timer {
        jfieldID gauge;
        jfieldID start;
        const char *wait;
    } timers[FLINK_TIMERS_MAX];
};

/* Whether a thread of this name is worth asking flink_wait() about. */
bool flink_may_be_task(const char *thread_name);

/* The literal "backPressured", "idle" or "other"; NULL if the thread does not do a task's work. */
const char *flink_wait(JNIEnv *jni, jobject thread, struct flink_task *task);

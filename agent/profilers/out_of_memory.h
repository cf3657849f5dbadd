/* The OutOfMemory records, and what they tell of the process's end. Any thread may call these. */
#pragma once

#include "jvmpulse/clock.h"
#include "stacks/frame.h"

#include <jansson.h>
#include <jni.h>
#include <stdbool.h>
#include <sys/types.h>

/* The innermost frames that are kept of a failing stack. */
#define OUT_OF_MEMORY_FRAMES 128
/* What happens this soon after an error is taken to follow from it. */
#define OUT_OF_MEMORY_REACH_NS (5 * JP_NANOS_PER_SECOND)

/*
 * `listener` runs on the failing thread, at the first of each series of errors of the heap. It must
 * have a window end with `heap_exhausted`, but not wait: other threads fail while the heap is full.
 */
void out_of_memory_on_full_heap(void (*listener)(void));

bool out_of_memory_is_of_heap(const char *message);

/* Tells whether to read the stack of an error that the calling thread is constructing. */
bool out_of_memory_admit_constructed(void);
/* Notes that error. Its message is not set yet, and is read later. */
void out_of_memory_note_constructed(JNIEnv *jni, jthrowable error, struct stack stack);

/* Notes the error that has sent a thread down a fatal path. Its event, if any, is yet to come. */
void out_of_memory_note_fatal(pid_t tid, const char *thread, const char *message,
                              struct stack stack);

struct out_of_memory_moment {
    int64_t time_ns; /* Monotonic; 0 if there has been no error. */
    pid_t main_tid;  /* That of the thread `main`, if it had one in the latest series. */
};

struct out_of_memory_moment out_of_memory_latest(void);

/* On the window thread. Adds the message, thread and stack of the latest series' first error. */
void out_of_memory_describe_culprit(JNIEnv *jni, json_t *fields);

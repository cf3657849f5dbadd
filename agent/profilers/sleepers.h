/* Finds out whether Java threads sleep, and where, without sending them a signal. */
#pragma once

#include "jvm/threads.h"
#include "stacks/frame.h"

#define LOOKS_MAX 256

struct look {
    struct thread *thread;
    int64_t cpu; /* Its CPU clock, just read. */

    /* The findings. */
    const char *state;   /* NULL if it is on a CPU or waiting for one. */
    struct stack stack;  /* For java_stack_free(). Empty if memory ran out. */
    bool is_held;        /* It waits for the JVM, so a pause may be what it waits for. */
    bool is_stopped;     /* By a GC pause. Its stack has the leaf [gc_pause]. */
    bool is_provisional; /* The next look may find otherwise, although the thread has not run. */
};

/* How many looks to gather before sleepers_read(), up to LOOKS_MAX. */
size_t sleepers_batch_size(void);

/* For one thread at a time, after memory_guard_check(). `depth` limits the stacks. */
void sleepers_read(JNIEnv *jni, struct look *looks, size_t count, uint32_t depth);

/* Whether a call into the JVM would now have to wait for a pause. False if that is not known. */
bool sleepers_in_pause(void);

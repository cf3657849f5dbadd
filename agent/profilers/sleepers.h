/* Finds out whether Java threads sleep, and where, without sending them a signal. */
#pragma once

#include "jvm/threads.h"
#include "stacks/frame.h"

#define OBSERVATIONS_MAX 256

/* What one thread is found doing. The caller fills in the first two fields. */
struct observation {
    struct thread *thread;
    int64_t cpu; /* Its CPU clock, just read. */

    const char *state;   /* NULL if it is on a CPU or waiting for one. */
    struct stack stack;  /* For java_stack_free(). Empty if memory ran out. */
    bool is_held;        /* It waits for the JVM, perhaps for the end of a pause. */
    bool is_stopped;     /* By a GC pause. Its stack has the leaf [gc_pause]. */
    bool is_provisional; /* It may change although the thread does not run, as a pause ends. */
};

/* How many observations to gather before sleepers_read(), up to OBSERVATIONS_MAX. */
size_t sleepers_batch_size(void);

/* For one thread at a time, after memory_guard_check(). `depth` limits the stacks. */
void sleepers_read(JNIEnv *jni, struct observation *observations, size_t count, uint32_t depth);

/* Whether a call into the JVM would now have to wait for a pause. False if that is not known. */
bool sleepers_in_pause(void);

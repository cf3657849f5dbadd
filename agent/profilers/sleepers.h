/* Finds out whether Java threads sleep, and where, without sending them a signal. */
#pragma once

#include "jvm/threads.h"
#include "profilers/peer_names.h"
#include "sampling/origin.h"
#include "stacks/frame.h"

#define OBSERVATIONS_MAX 256

/*
 * What one thread is found doing. The caller fills in the first three fields. A thread that waits
 * for a core has no state, but may have a stack, with the leaf [cpu_wait].
 */
struct observation {
    struct thread *thread;
    int64_t cpu; /* Its CPU clock, just read. */
    struct origin origin;

    const char *state;    /* NULL if it is on a CPU or waiting for one. */
    struct stack stack;   /* For java_stack_free(). Empty if memory ran out. */
    bool is_held;         /* It waits for the JVM, perhaps for the end of a pause. */
    bool is_stopped;      /* By a GC pause. Its stack has the leaf [gc_pause]. */
    bool is_provisional;  /* It may change although the thread does not run, as a pause ends. */
    char peer[PEER_SIZE]; /* Empty if it waits for none, or for one that is not known. */
};

/* How many observations to gather before sleepers_read(), up to OBSERVATIONS_MAX. */
size_t sleepers_batch_size(void);

/* For one thread at a time, after memory_guard_check(). `depth` limits the stacks. */
void sleepers_read(JNIEnv *jni, struct observation *observations, size_t count, uint32_t depth);

/* Takes no system call. A thread for which it has changed has run. 0 if it cannot be read. */
uintptr_t sleeper_place(const struct thread *thread);

/* Whether a call into the JVM would now have to wait for a pause. False if that is not known. */
bool sleepers_in_pause(void);

/* An agent for tests, made of the real one's parts, that puts its stack walker on trial. */
#pragma once

#include "jvm/threads.h"
#include "stacks/frame.h"

#include <signal.h>

#define CHECK_DEPTH 512

struct check {
    const char *name; /* The agent's option. */
    /* Any of these may be NULL. */
    void (*start)(JNIEnv *jni);
    /* On the check's own thread, for each Java thread in turn. */
    void (*visit)(JNIEnv *jni, struct thread *thread);
    /* In a signal handler, on a Java thread that is running. One at a time. */
    void (*interrupt)(struct thread *thread, const ucontext_t *context);
    /* Prints `key=value` lines. The check has stopped. */
    void (*report)(JNIEnv *jni);
    /* How far it has come, in the unit of the agent's second option. */
    uint64_t (*progress)(void);
};

extern const struct check agct_check;
extern const struct check jvmti_check;
extern const struct check virtual_check;
extern const struct check corruption_check;

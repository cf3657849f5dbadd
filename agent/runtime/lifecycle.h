/*
 * The agent's life cycle: it starts with the JVM or at an attach, takes changes of its local
 * settings, and delivers the last window at exit. Any thread may ask for a change.
 */
#pragma once

#include <jni.h>

enum outcome {
    OUTCOME_STARTED,
    OUTCOME_CHANGED,
    OUTCOME_STOPPED,
    OUTCOME_IDLE,    /* There was nothing to stop. */
    OUTCOME_REFUSED, /* An option is bad, and nothing has changed. */
    OUTCOME_FAILED,
};

/* While the JVM starts: profiles from VMInit on. Any result but JNI_OK ends the JVM. */
jint lifecycle_load(JavaVM *vm, const char *flag);

/*
 * Profiles with `overrides` (see options_override()) on top of the local settings, and returns once
 * they are in force. That ends any remote overrides. If the agent is new to the JVM, the caller
 * must be a Java thread. The reasons for a refusal or failure are logged.
 */
enum outcome lifecycle_apply(JavaVM *vm, const char *overrides);

/* Stops profiling, restores timed methods and delivers the last window. The settings are kept. */
enum outcome lifecycle_stop(void);

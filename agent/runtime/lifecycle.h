/* The agent's life and its settings. Changes may come from any thread; they take turns. */
#pragma once

#include "settings/options.h"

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
jint control_load(JavaVM *vm, const char *flag);

/*
 * Profiles with `overrides` (see options_override()) on top of the present settings, and returns
 * once they are in force. If the agent is new to the JVM, the caller must be a Java thread. The
 * reasons for a refusal or failure are logged.
 */
enum outcome control_apply(JavaVM *vm, const char *overrides);

/* Stops profiling, restores timed methods and delivers the last window. The settings are kept. */
enum outcome control_stop(void);

/*
 * Keeps other changes out until control_end_turn(). Returns the agent's own settings, or NULL
 * while profiling is stopped. The two functions after these need the turn.
 */
const struct options *control_take_turn(void);
void control_end_turn(void);

/*
 * Profiles with `overrides` and the ordered probes on top of the own settings, in place of any
 * earlier overlay, and marks profiles with the ordered run. Empty orders bring the own settings
 * back, and so do control_apply() and control_stop(). False if nothing has changed.
 */
bool control_overlay(const char *overrides, const struct jp_desired_state *orders);
bool control_has_overlay(void);

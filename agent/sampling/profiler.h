/* The interface behind which every source of records stands. */
#pragma once

#include "settings/options.h"
#include "support/bell.h"
#include "support/record_sink.h"

#include <jansson.h>
#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Any function may be NULL. No two of one profiler run at once, but see `is_reentrant`. A profiler
 * that cannot work says so with
 * status_off() and then yields nothing. `options` is valid during the call only; what runs on the
 * window thread can read settings_current() instead of keeping a copy.
 */
struct profiler {
    const char *name;
    /*
     * Set it if drain(), tick() or poll() may call into the JVM. The functions of other
     * profilers run under samples_lock(), which a report needs while the JVM stands still.
     */
    bool enters_jvm;
    /* A report may drain it, and does not leave it out, while one of those is under way. */
    bool is_reentrant;
    /* In Agent_OnLoad, or at the first attach: takes capabilities and sets callbacks. */
    void (*load)(const struct options *options);
    /* At VMInit before `main`, so it must be quick; and again whenever the settings change. */
    void (*start)(JNIEnv *jni, const struct options *options);
    /* On the window thread, at a start or a change of settings: emits what should not wait. */
    void (*announce)(JNIEnv *jni, struct record_sink *sink);
    /* On the window thread, within a JNI local frame. For a report, on another and with no `jni`.
     */
    void (*drain)(JNIEnv *jni, const struct window *window, struct record_sink *sink);
    /* On the window thread, about once a second. */
    void (*tick)(void);
    /* On the window thread, whenever it wakes. Returns the monotonic time of its latest next call.
     */
    int64_t (*poll)(JNIEnv *jni);
    /* After every drain: adds its fields to the AgentStatus record. */
    void (*describe)(json_t *status);
    /*
     * Stops collecting; one more drain follows. start() may be called again. It also runs at exit,
     * so it switches no JVMTI event: from JDK 21 that waits for every virtual thread in transit.
     */
    void (*stop)(JNIEnv *jni);
    /* After stop(), if the JVM goes on: undoes what start() did to the application. */
    void (*restore)(JNIEnv *jni);
};

/* The window thread sleeps on it, and polls when it rings. */
extern struct bell poll_bell;

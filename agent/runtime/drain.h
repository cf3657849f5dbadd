/*
 * Ends windows: cuts one, drains each profiler, and sends the status. The window thread does that,
 * and so does the thread that reports a failure, wherever the first is stuck in the JVM.
 */
#pragma once

#include "runtime/profilers.h"

/* These are for the window thread, and for its creator before it runs. */

void drain_open_first_window(void);

/* Until the open window is due; 0 if it is. */
int64_t drain_remaining_ms(void);

/* Around any call into a profiler, so that no report drains it meanwhile. */
void drain_enter(const struct profiler *profiler);
void drain_leave(const struct profiler *profiler);

/* The same within a JNI local frame, so that its references and exceptions end with the call. */
bool drain_enter_with_frame(JNIEnv *jni, const struct profiler *profiler);
void drain_leave_with_frame(JNIEnv *jni, const struct profiler *profiler, bool pushed);

void drain_window_if_due(JNIEnv *jni);
/* Ends the method window too. */
void drain_window_early(JNIEnv *jni);
/* The method window goes on, unless it is due or `next` changes its length. */
void drain_window_for_change(JNIEnv *jni, const struct options *next);
void drain_last_window(JNIEnv *jni);

/* Whether profiling has been stopped in a JVM that goes on. Any thread may ask. */
void drain_set_stopped(bool is_stopped);
bool drain_is_stopped(void);

/* The rest is for any thread, and never enters the JVM. */

/* Sends an AgentStatus that covers no time. A brief one asks no profiler, and waits for none. */
void drain_status(bool is_brief);

/* The next window to end gets `heap_exhausted`; and whether none has ended since. */
void drain_note_full_heap(void);
bool drain_owes_full_heap(void);

/* Under samples_lock(). Ends the open window, and sends what can be drained of it. */
void drain_window_for_report(bool is_last, enum window_report report);

/*
 * The window loop. Its thread drains the profilers at each window's end and ships their records.
 * Changes of the settings also take effect there, so that each window has one set of settings.
 */
#pragma once

#include "settings/options.h"

#include <jni.h>

/* These need the config lock. */

/* Starts the destinations, the thread and the profilers with the current settings, or logs why not.
 */
bool windows_start(JNIEnv *jni);

/*
 * Has the window thread end the open window, publish `next` and profile with it, also after a stop.
 * Waits for that; what the thread logs meanwhile goes to the caller's status_relay(). If the thread
 * is not running, discards `next` and returns false.
 */
bool windows_change(const struct options *next);

/* Likewise has it stop the profilers and ship the last window. The settings stay. */
bool windows_stop(void);
bool windows_are_stopped(void);

/* Has it send an AgentStatus that covers no time, leaving the window open. */
void windows_send_status(void);

/* Waits until the records so far have arrived or met a failure, which is logged. */
void windows_await_delivery(int64_t timeout_ns);

/* These are for any thread, and never wait for the config lock. */

/* Has the window thread end the open window and method window now, and go on. Does not wait. */
void windows_end_early(void);

/* Stops the profilers and delivers the last window. Returns within the timeout, come what may. */
void windows_finish(int64_t timeout_ns);

/* Whether a report of a failure would have a window to send. */
bool windows_take_reports(void);

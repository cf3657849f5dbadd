/* The window thread: it drains the profilers at each window's end and ships their records. */
#pragma once

#include "settings/options.h"

#include <jni.h>

/* Starts the profilers and the thread, or logs why not. `options` must live until replaced. */
bool windows_start(JNIEnv *jni, const struct options *options);

/*
 * Has the window thread end the open window and go on with `options`, or stop profiling if that is
 * NULL, and waits for it. What it logs meanwhile goes to the caller's status_relay(). False if the
 * thread is not running. For one caller at a time.
 */
bool windows_change(const struct options *options);

/* Has it send an AgentStatus that covers no time, leaving the window open. Same caller. */
void windows_report(void);

/* Has it end the open window and method window now, and go on. For any thread; does not wait. */
void windows_hurry(void);

/* Waits until the records so far have arrived or met a failure, which is logged. Same caller. */
void windows_await_delivery(int64_t timeout_ns);

/* Stops the profilers and delivers the last window. Returns within the timeout, come what may. */
void windows_finish(int64_t timeout_ns);

/*
 * Times the waits of threads for locks. The stack is read before the wait, and not while the lock
 * is held, and a wait that outlasts a window is charged to each window that it spans.
 */
#pragma once

#include <jvmti.h>
#include <stdint.h>

/* `env` lends its thread-local storage, which follows a virtual thread from carrier to carrier. */
void lock_waits_init(jvmtiEnv *env);

enum wait_kind {
    WAIT_FOR_MONITOR,
    WAIT_IN_PARK
};

/* The calling thread is about to wait for a lock of the class with this signature. */
void lock_wait_begin(const char *signature, enum wait_kind kind, int64_t now);
void lock_wait_end(int64_t now);

/* Records all the time waited so far. */
void lock_waits_flush(void);

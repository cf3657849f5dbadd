/*
 * HotSpot's ObjectMonitor, read without a safepoint. A monitor lasts only while a thread waits for
 * it, so all is read under the guard, and the caller checks afterwards that the wait still goes on.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Once the walker uses its tables. Returns NULL, or the entry that this JVM's tables lack. */
const char *monitors_init(void);

/* The name of the locked object's class, as in a class file. False if it cannot be read now. */
bool monitor_class(uintptr_t monitor, size_t capacity, char *name);

/* The rest is signal-safe. `thread` is a JavaThread. */

/* The monitor that the thread is waiting to enter, or 0. */
uintptr_t monitor_entered_by(uintptr_t thread);
/* The same for the calling thread, without the guard. */
uintptr_t monitor_entered_by_caller(uintptr_t thread);

/* The one on which it has called Object.wait(), until it has that back; or 0. */
uintptr_t monitor_waited_on_by(uintptr_t thread);

/* Stands for the owner, in a form that depends on the release. 0 if the monitor is free. */
uintptr_t monitor_owner(uintptr_t monitor);

/* Whether `owner`, from monitor_owner(), is this thread or the virtual thread that it carries. */
bool monitor_owner_is(uintptr_t monitor, uintptr_t owner, uintptr_t thread);

/* Whether it is the monitor of this object. Any value may be passed. */
bool monitor_is_of(uintptr_t monitor, uintptr_t object);

/* The owner's Thread.tid, or 0 where the monitor does not have it. */
int64_t monitor_owner_id(uintptr_t owner);

/*
 * A virtual thread that would block in I/O enters its descriptor with one of the JDK's pollers,
 * sun.nio.ch.Poller, and parks. This reads their tables, and runs no Java code.
 */
#pragma once

#include <jni.h>
#include <stdbool.h>

#define POLLER_CLASS "sun/nio/ch/Poller"

/* Whether the thread waits for `fd`. For one caller, once some thread has parked in a poller. */
bool poller_has(JNIEnv *jni, int fd, jobject thread);

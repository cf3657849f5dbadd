/*
 * The wall time of virtual threads that work for a request and are on no carrier. While one is on a
 * carrier, its time is the carrier's. For the wall thread.
 */
#pragma once

#include <jni.h>
#include <stdint.h>

/*
 * One round, after memory_guard_check(). It charges `elapsed` nanoseconds to each such thread on
 * average, and looks at no more than one in `stride`, which is a power of two.
 */
void virtual_requests_charge(JNIEnv *jni, int64_t elapsed, uint32_t stride);

/* On the window thread: says in the status which unmounted threads are not seen. */
void virtual_requests_report(JNIEnv *jni);

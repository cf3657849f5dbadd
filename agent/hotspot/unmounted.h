/*
 * Reads a virtual thread that is on no carrier, from its frozen frames. It takes no safepoint and
 * holds up no thread. It does enter the JVM, since only JNI follows a reference through a
 * concurrent collector's barriers, and so it waits for the end of a pause.
 */
#pragma once

#include "hotspot/layout.h"
#include "stacks/frame.h"

#include <jni.h>
#include <stdbool.h>
#include <stddef.h>

#define UNMOUNTED_SLOTS 768

struct unmounted {
    int64_t java_id;
    const char *state; /* As Thread.State names it. RUNNABLE is a wait for a carrier. */
    /* The raw contents of its innermost frames. */
    int32_t slots[UNMOUNTED_SLOTS];
    size_t slot_count;
};

/*
 * Call before a series of reads, once a virtual thread has run. Returns 0, -EAGAIN while another
 * thread prepares, or -ENOTSUP under the walker's fallback or if the JDK's classes are unknown.
 */
int unmounted_prepare(JNIEnv *jni);

/*
 * Appends the thread's frames to `stack` until it has `capacity`. False, with no frames, if it is
 * on a carrier. Call memory_guard_check() first. It makes up to 16 local references.
 */
bool unmounted_read(JNIEnv *jni, jobject thread, struct unmounted *unmounted, struct stack *stack,
                    uint32_t capacity);

/*
 * From JDK 24 on: the objects that the thread had locked without a monitor when it left its
 * carrier. Returns their number. A collector may have moved them. Accepts NULL, and any other
 * thread.
 */
size_t unmounted_locks(JNIEnv *jni, jobject thread, uintptr_t objects[LOCK_STACK_CAPACITY]);

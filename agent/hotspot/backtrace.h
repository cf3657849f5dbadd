/*
 * Tells exceptions apart in some tens of nanoseconds, by the frames that the JVM has just stored in
 * Throwable.backtrace. It reads them without entering the JVM. A collection may spoil or change a
 * hash, so use it only where a wrong one does no harm.
 */
#pragma once

#include <jni.h>
#include <stdint.h>

struct backtrace_hashes {
    uint64_t site;   /* Of the exception's class, and the bytecode that made it. */
    uint64_t stack;  /* Of that and all its callers. */
    uint64_t object; /* Differs from one exception to the next. */
};

/* After walker_start(). */
void backtrace_prepare(JNIEnv *jni);

/*
 * In the native method that has filled in the backtrace. Where that cannot be read, the site is the
 * class, and the stack is the class and the depth of the calling thread's stack in bytes.
 */
struct backtrace_hashes backtrace_hash(JNIEnv *jni, jthrowable exception);

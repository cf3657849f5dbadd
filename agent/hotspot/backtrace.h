/*
 * Tells exceptions apart in some tens of nanoseconds, by the frames that the JVM has just stored in
 * Throwable.backtrace. It reads them without entering the JVM. A collection may spoil or change a
 * hash, so use it only where a wrong one does no harm.
 */
#pragma once

#include <jni.h>
#include <stdint.h>

struct backtrace {
    uint64_t site;  /* A hash of the exception's class, and of the bytecode that made it. */
    uint64_t noise; /* Differs from one exception to the next. */
    uintptr_t first_chunk;
    uint64_t class; /* Tells the exception's class from others; 0 if it could not be read. */
};

/* After walker_start(). */
void backtrace_prepare(JNIEnv *jni);

/*
 * In the native method that has filled in the backtrace. Where that cannot be read, the class alone
 * stands for the site, and the depth of the thread's stack in bytes for the callers.
 */
struct backtrace backtrace_of(JNIEnv *jni, jthrowable exception);

/* A hash of the site and all its callers. It takes about 3 ns for each frame. */
uint64_t backtrace_hash_stack(const struct backtrace *backtrace);

/*
 * HotSpot's JavaThread. Another thread's may be freed at any moment, so all is read under the
 * guard, and the caller checks afterwards that the thread is still the same and has not run.
 */
#pragma once

#include "arch/stack_bounds.h"

#include <jni.h>

/* What java_thread_init() finds. */
extern struct java_thread_layout {
    ptrdiff_t from_jni;
    uintptr_t holder_field; /* In a java.lang.Thread; 0 where that has the status itself. */
    uintptr_t status_field;
    uintptr_t id_field;
} java_thread_layout;

/* After heap_init(). False if the calling thread is not as the tables say. */
bool java_thread_init(JNIEnv *jni);

/* java_thread_status() of a platform thread, also while a collector moves its object. */
jint java_thread_status_by_jni(JNIEnv *jni, jobject thread);

/* The rest is signal-safe. */

static inline uintptr_t java_thread_of(JNIEnv *jni)
{
    return (uintptr_t)jni + java_thread_layout.from_jni;
}

/* All of its stack, for another thread to read. */
struct stack_bounds java_thread_stack(uintptr_t thread);

/* The same for the calling thread, without the guard. It includes the guard zones. */
struct stack_bounds java_thread_own_stack(uintptr_t thread);

/* Whether it runs Java code, or native code that Java has called without a change of state. */
bool java_thread_in_java(uintptr_t thread);

/* The last Java frame of a thread that has left Java. `sp` is 0 if there is none; `pc` may be. */
struct registers java_thread_anchor(uintptr_t thread);

/* Its Thread.State, as the bits of JVMTI's GetThreadState; 0 while its object is being moved. */
jint java_thread_status(uintptr_t thread);

/* The Thread.tid of the virtual thread that it carries, or 0. */
int64_t java_thread_mounted_id(uintptr_t thread);

bool java_thread_waits_for_monitor(uintptr_t thread);

/*
 * Whether it waits for the JVM itself, as at a safepoint or for memory, and not because the program
 * asked it to. `status` is java_thread_status().
 */
bool java_thread_is_held(uintptr_t thread, jint status);

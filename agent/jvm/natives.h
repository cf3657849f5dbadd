/* Binds native methods of the boot loader's classes, and wraps three of the JDK's own. */
#pragma once

#include <jni.h>
#include <stdbool.h>

/*
 * RegisterNatives, without HotSpot's warning on the program's output. Tells whether the methods are
 * bound.
 */
bool natives_register(JNIEnv *jni, jclass class, const JNINativeMethod *methods, jint count);

enum native_method {
    NATIVE_PARK,                /* void Unsafe.park(boolean, long) */
    NATIVE_SET_THREAD_NAME,     /* void Thread.setNativeName(String) */
    NATIVE_FILL_IN_STACK_TRACE, /* Throwable Throwable.fillInStackTrace(int) */
    NATIVE_METHODS,
};

/* While loading: asks for `wrapper` to be called in the method's place. */
void natives_wrap(enum native_method method, void *wrapper);

/* Once the JVM runs: puts the wrapper in place, and tells whether it is. */
bool natives_install(JNIEnv *jni, enum native_method method);

/*
 * Another profiler may bind a wrapper of its own for a while, and then the JVM's function. If that
 * has happened, puts the agent's wrapper back and returns true. Never displaces another's wrapper.
 */
bool natives_restore(JNIEnv *jni, enum native_method method);

/* What the wrapper is to call: the JVM's own function, or another agent's wrapper. */
void *natives_original(enum native_method method);

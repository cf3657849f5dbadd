/*
 * The Thread objects of the virtual threads that work for a request, by their places in
 * requests.h. The JVM keeps no list of virtual threads that an agent could read.
 */
#pragma once

#include <jni.h>
#include <stdint.h>

/* On the virtual thread itself: after request_bind(), and before request_unbind(). */
void request_thread_keep(JNIEnv *jni, int64_t java_id, jobject thread);
void request_thread_drop(JNIEnv *jni, int64_t java_id);

/* The first place at or after `place` that has a thread, or -1. It does not enter the JVM. */
int request_thread_next(int place);

/* A local reference, or NULL. The place may have passed to another thread at any time. */
jobject request_thread_at(JNIEnv *jni, int place);

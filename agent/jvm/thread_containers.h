/*
 * The JVM keeps no list of virtual threads, but the JDK does, for its thread dumps. This reads that
 * list field by field, and runs no Java code. It may miss a thread while the list changes.
 */
#pragma once

#include <jni.h>
#include <stdbool.h>

/*
 * A local reference to the first thread that `matches`, or NULL. It gives up after a few thousand,
 * and may also ask about platform threads.
 */
jobject thread_containers_find(JNIEnv *jni,
                               bool (*matches)(JNIEnv *jni, jobject thread, const void *argument),
                               const void *argument);

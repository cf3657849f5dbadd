/*
 * Enters the Java threads that no ThreadStart announced into the registry: all that are older than
 * an attach, and the JDK's first few, such as the Finalizer.
 */
#pragma once

#include <jvmti.h>
#include <stdbool.h>

/* Before ThreadEnd is switched on. */
void existing_threads_expect(void);

/* First thing in every ThreadEnd. */
void existing_threads_note_end(JNIEnv *jni);

/* Once ThreadStart and ThreadEnd are on. False if this JVM does not describe its threads. */
bool existing_threads_adopt(JNIEnv *jni);

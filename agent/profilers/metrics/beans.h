/* The JVM's own figures on memory, collections and threads. No two calls may run at once. */
#pragma once

#include <jansson.h>
#include <jni.h>

/* Adds to a CpuAndMemory and a ThreadInfo record. What cannot be read is left out. */
void beans_describe(JNIEnv *jni, json_t *memory, json_t *threads);

/* Once, when the agent starts: loads the beans at once if that is not safe to do later. */
void beans_prepare(JNIEnv *jni);

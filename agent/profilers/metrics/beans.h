/* The JVM's own figures on memory, collections and threads. For the window thread only. */
#pragma once

#include <jansson.h>
#include <jni.h>

/* Adds to a CpuAndMemory and a ThreadInfo record. What cannot be read is left out. */
void beans_describe(JNIEnv *jni, json_t *memory, json_t *threads);

/*
 * What the JVM's MXBeans would say of memory, collections and threads. No Java code runs and
 * nothing is allocated on the Java heap, so a full heap makes no difference. Call on a thread that
 * is attached to the JVM. What cannot be read is left out, and `off.jvmMetrics` says why.
 */
#pragma once

#include <jansson.h>
#include <jni.h>

/* At each start: makes up to four Java strings, once, so that no reading has to allocate. */
void jvm_figures_prepare(JNIEnv *jni);

/* Adds to a CpuAndMemory and a ThreadInfo record. No two calls of either may run at once. */
void jvm_figures_describe(JNIEnv *jni, json_t *memory, json_t *threads);

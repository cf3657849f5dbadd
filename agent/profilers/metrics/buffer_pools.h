/*
 * Direct and mapped buffers, read from the static fields in which the JDK counts them. No class is
 * loaded or initialised, and no Java code runs. No two calls may run at once.
 */
#pragma once

#include <jansson.h>
#include <jni.h>
#include <stdbool.h>

/* At each start: makes up to four Java strings, once, so that no reading has to allocate. */
void buffer_pools_prepare(JNIEnv *jni);

/* Adds `bufferPools`; false if the heap had no room for the strings. Needs a JNI local frame. */
bool buffer_pools_describe(JNIEnv *jni, json_t *record);

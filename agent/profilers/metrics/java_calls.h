/*
 * Calls to the JDK's own getters, by name. Each accepts a NULL receiver and leaves no exception
 * pending, so calls chain: a failure anywhere gives NULL or JAVA_NO_NUMBER at the end.
 */
#pragma once

#include <jansson.h>
#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* -1 is taken: to the JDK it means "no maximum". */
#define JAVA_NO_NUMBER INT64_MIN

/* Neither initialises the class nor asks a class loader of the application's. */
jclass java_boot_class(JNIEnv *jni, const char *name);
bool java_is_initialised(jclass type);

/* Finds the method by name alone, for result types that move between releases. */
jobject java_get_static(JNIEnv *jni, jclass type, const char *getter);
jobject java_get_declared(JNIEnv *jni, jobject receiver, const char *getter);

jobject java_get_object(JNIEnv *jni, jobject receiver, const char *getter, const char *signature);
int64_t java_get_long(JNIEnv *jni, jobject receiver, const char *getter);
int64_t java_get_int(JNIEnv *jni, jobject receiver, const char *getter);
json_t *java_get_string(JNIEnv *jni, jobject receiver, const char *getter);

/*
 * Reads the fields of Flink's objects by name. No Java code runs, no lock is taken, and a field
 * that is missing or has another type throws nothing. Every function accepts a NULL object.
 */
#pragma once

#include <jni.h>
#include <stdbool.h>

/* Prefixes of a field's type. */
#define ANY_OBJECT "L"
#define ANY_OBJECT_ARRAY "[L"

/* An instance field of the object's class or of a superclass, or NULL. */
jfieldID flink_find_field(JNIEnv *jni, jobject object, const char *name, const char *type_prefix);

/* The value of a reference field, which may be NULL itself. */
jobject flink_read_field(JNIEnv *jni, jobject object, jfieldID field);

/* Finds a reference field and reads it. The first takes any class, but no array. */
jobject flink_object(JNIEnv *jni, jobject object, const char *name);
jobjectArray flink_array(JNIEnv *jni, jobject object, const char *name);

/* A copy of a String field, for free(); or NULL. */
char *flink_text(JNIEnv *jni, jobject object, const char *name);
/* The same for a String at hand. */
char *flink_copy_string(JNIEnv *jni, jstring string);

/* An AbstractID, in the 32 hex digits that Flink shows. False if the object is none. */
#define FLINK_ID_SIZE 33
bool flink_id(JNIEnv *jni, jobject id, char text[FLINK_ID_SIZE]);

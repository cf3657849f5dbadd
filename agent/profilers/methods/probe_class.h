/* Brings JvmpulseProbe into the JVM. */
#pragma once

#include <jni.h>
#include <stdbool.h>

#define PROBE_CLASS "java/lang/JvmpulseProbe"

/* Defines and initialises the class the first time, after tally_init(). Tells whether it works. */
bool probe_class_define(JNIEnv *jni);

/* Defines an embedded class that uses JvmpulseMemory. NULL, perhaps with an exception, if not. */
jclass probe_class_load(JNIEnv *jni, const char *name, const void *compiled, size_t size);

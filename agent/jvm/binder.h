/* RegisterNatives for the JDK's own classes, without HotSpot's warning on the program's output. */
#pragma once

#include <jni.h>
#include <stdbool.h>

/* Tells whether the methods are bound. For one caller at a time. */
bool binder_register(JNIEnv *jni, jclass class, const JNINativeMethod *methods, jint count);

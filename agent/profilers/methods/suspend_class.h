/* Brings JvmpulseSuspendCall into the JVM. */
#pragma once

#include <jni.h>
#include <stdbool.h>

/* Defines and initialises the class the first time. Tells whether it works. */
bool suspend_class_define(JNIEnv *jni);

/* Drops the calls that are suspended. Call when the resume loop may have lacked its hook. */
void suspend_class_forget_calls(JNIEnv *jni);

/* Brings JvmpulseArguments into the JVM, and takes the values that it hands over. */
#pragma once

#include <jni.h>
#include <stdbool.h>

#define ARGUMENT_CLASS "java/lang/JvmpulseArguments"

/* Defines and initialises the class the first time, after the probe's. Tells whether it works. */
bool argument_class_define(JNIEnv *jni);

/* Brings the classes that probes call into the JVM, and implements their native methods. */
#pragma once

#include <jni.h>
#include <stdbool.h>

#define PROBE_CLASS "java/lang/JvmpulseProbe"

/* Each defines and initialises its class the first time, and tells whether it works. */
bool probe_class_define(JNIEnv *jni);    /* After tally_init(). */
bool argument_class_define(JNIEnv *jni); /* After the probe's. */
bool suspend_class_define(JNIEnv *jni);

/* Drops the calls that are suspended. Call when the resume loop may have lacked its hook. */
void suspend_class_forget_calls(JNIEnv *jni);

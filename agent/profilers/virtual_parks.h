/*
 * Times the waits of virtual threads for the locks of java.util.concurrent. They park by leaving
 * their carrier, so the wrapper of Unsafe.park does not see them.
 */
#pragma once

#include <jni.h>

/* Before the hooks are loaded. */
void virtual_parks_load(void);

/* Once a window: tells the status what was missed. */
void virtual_parks_report(JNIEnv *jni);

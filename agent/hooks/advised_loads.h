/* Remembers the classes that got advice as they were loaded, until the JVM has linked them. */
#pragma once

#include "bytecode/bytes.h"

#include <jni.h>

/* `name` must last. `sets` is not 0. False if there is no room. */
bool advised_loads_add(JNIEnv *jni, jobject loader, const char *name, uint32_t sets);

/* Forgets the class, and returns its `sets` or 0. */
uint32_t advised_loads_take(JNIEnv *jni, jclass class, struct cursor name);

bool advised_loads_exist(void);

/*
 * The Java classes that the agent carries as bytes. They are defined in the boot loader and in
 * java.lang, which every class loader and module can see.
 */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct class_file {
    const char *name;
    const void *bytes;
    size_t size;
};

struct java_class {
    /* From embed_classes.py: the class, those nested in it, and zeros. */
    const struct class_file *files;
    /* Ends with zeros; or NULL. The functions must also be exported under their JNI names. */
    const JNINativeMethod *natives;
    struct java_class *needs; /* Is defined first; or NULL. */

    _Atomic(jclass) defined; /* A global reference, once java_class_define() has succeeded. */
    bool was_tried;
};

/* For any Java thread. Defines and initialises the class once, and tells whether it works. */
bool java_class_define(JNIEnv *jni, struct java_class *class);

/* The two ways to see calls begin and end. Each asks selection.h, and adds to tally.h. */
#pragma once

#include "bytecode/bytes.h"
#include "jvm/jvm.h"

#include <jvmti.h>

struct engine {
    const char *name;
    /* Takes capabilities, and tells whether the JVM gave them. May be repeated. */
    bool (*acquire)(void);
    /* Times what the selection holds now, or nothing if not `on`. Returns NULL, or why it cannot.
     */
    const char *(*apply)(JNIEnv *jni, bool on);
};

extern const struct engine probes_engine;
extern const struct engine events_engine;

/*
 * For JvmpulseArguments.add(). If events are timing the call whose argument it counts, starts that
 * call's clock again, which leaves out the counting, or drops the call if not `counted`.
 */
void events_restart_call(bool counted);

/* "Lcom/acme/Dao;" gives "com/acme/Dao". Failed for NULL, an array or a primitive type. */
static inline struct cursor class_name_in(const char *signature)
{
    struct cursor in = cursor_of_text(signature ? signature : "");
    if (cursor_u8(&in) != 'L')
        in.failed = true;
    return cursor_take(&in, in.left - 1);
}

/* Every loaded class, as local references in an array for jvm_free(). Returns their number. */
static inline jint loaded_classes(JNIEnv *jni, jclass **classes)
{
    jint count = 0;
    *classes = NULL;
    if ((*jvm_env())->GetLoadedClasses(jvm_env(), &count, classes) != JVMTI_ERROR_NONE)
        return 0;
    /* Only for -Xcheck:jni, which would warn of so many references. */
    (*jni)->EnsureLocalCapacity(jni, count);
    jvm_clear_exception(jni);
    return count;
}

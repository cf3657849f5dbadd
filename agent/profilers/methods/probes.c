/* The default engine: rewrites the chosen methods as their classes load, and no others. */
#include "hooks/transform.h"
#include "profilers/methods/arguments.h"
#include "profilers/methods/engine.h"
#include "profilers/methods/probe_classes.h"
#include "profilers/methods/selection.h"
#include "support/cost.h"
#include "support/status.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_bool rewriting;
static atomic_bool can_capture; /* Set once the class that counts arguments exists. */

static bool wants_class(struct cursor name)
{
    return selection_wants_class(name, false) ||
           (can_capture && argument_patterns_want_class(name, false));
}

static int choose(void *context, const struct method_name *method, uint32_t access)
{
    return selection_choose(method, access);
}

static void refused(void *context, const struct method_name *method, const char *reason)
{
    selection_refuse(method, reason);
}

static bool add_probes(const struct class_source *source, struct cursor bytes,
                       struct jp_buffer *out)
{
    const char *name = source->name;
    if (!rewriting)
        return false;
    COST_SCOPE;
    if (name && !wants_class(cursor_of_text(name)))
        return false;
    const struct rewriter rewriter = {PROBE_CLASS, choose, refused, NULL,
                                      can_capture ? &argument_capturer : NULL};
    const int result = rewrite_class(&rewriter, bytes.at, bytes.left, out);
    if (result < 0 && name)
        status_warn("the methods of %s are not timed: %s", name,
                    result == -ENOMEM ? "memory ran out" : "its class file is malformed");
    return result > 0;
}

static bool acquire(void)
{
    return transform_acquire(TRANSFORMER_PROBES, add_probes);
}

/*
 * If another thread links a class while the JVM rebuilds its class file for the hook, the copy is
 * corrupt (JDK-8277444). Asking for its public fields links it first, and does not initialise it.
 */
static void link_class(JNIEnv *jni, jclass class)
{
    if (jvm_class_has_status(class, JVMTI_CLASS_STATUS_PREPARED))
        return;
    jclass reflection = (*jni)->GetObjectClass(jni, class);
    jmethodID fields =
        (*jni)->GetMethodID(jni, reflection, "getDeclaredFields0", "(Z)[Ljava/lang/reflect/Field;");
    jobject unused = fields ? (*jni)->CallObjectMethod(jni, class, fields, JNI_TRUE) : NULL;
    jvm_clear_exception(jni);
    (*jni)->DeleteLocalRef(jni, unused);
    (*jni)->DeleteLocalRef(jni, reflection);
}

/* By its name alone, every class could match a pattern that starts with a star. */
static bool has_affected_method(jclass class, struct cursor class_name,
                                enum selection_change change)
{
    jvmtiEnv *env = jvm_env();
    jint count = 0;
    jmethodID *methods = NULL;
    bool found = (*env)->GetClassMethods(env, class, &count, &methods) != JVMTI_ERROR_NONE;
    for (jint i = 0; !found && i < count; i++) {
        char *text = NULL;
        (*env)->GetMethodName(env, methods[i], &text, NULL, NULL);
        const struct cursor name = cursor_of_text(text ? text : "");
        found = selection_affects(change, class_name, text ? &name : NULL);
        jvm_free(text);
    }
    jvm_free(methods);
    return found;
}

static bool affects_arguments(struct cursor name, enum selection_change change)
{
    return can_capture && (change == SELECTION_REPLACED
                               ? argument_patterns_changed_for(name)
                               : argument_patterns_want_class(name, change == SELECTION_ENDED));
}

static bool is_affected(JNIEnv *jni, jclass class, void *context)
{
    const enum selection_change change = *(const enum selection_change *)context;
    jvmtiEnv *env = jvm_env();
    char *signature = NULL;
    (*env)->GetClassSignature(env, class, &signature, NULL);
    const struct cursor name = class_name_in(signature);
    jboolean modifiable = false;
    const bool for_arguments = !name.failed && affects_arguments(name, change);
    if (for_arguments || (!name.failed && selection_affects(change, name, NULL)))
        (*env)->IsModifiableClass(env, class, &modifiable);
    if (modifiable)
        link_class(jni, class);
    const bool affected = modifiable && (for_arguments || has_affected_method(class, name, change));
    jvm_free(signature);
    return affected;
}

static void refused_class(struct cursor name, int error)
{
    status_warn("the JVM refused to change the timed methods of %.*s (JVMTI error %d)",
                (int)name.left, (const char *)name.at, error);
}

static const char *apply(JNIEnv *jni, bool on)
{
    if (on && transform_obstacle())
        return transform_obstacle();
    if (on && !probe_class_define(jni))
        return "the JVM refused the probe class; another copy of the agent may have defined it";
    if (on && jvm_version() == 8 && jvm_flag_is_on("UseSharedSpaces"))
        status_warn("JDK 8 cannot time the classes that it loads from its CDS archive from now on");
    if (on && argument_patterns_exist()) {
        can_capture = argument_class_define(jni);
        if (!can_capture)
            status_off("arguments", "the JVM refused the class that counts them");
    }
    const enum selection_change if_on = rewriting ? SELECTION_REPLACED : SELECTION_STARTED;
    enum selection_change change = on ? if_on : SELECTION_ENDED;
    const bool was_on = atomic_exchange(&rewriting, on);
    if (on && !was_on)
        transform_hold();
    transform_loaded_classes(jni, is_affected, &change, refused_class);
    selection_forget_previous();
    argument_patterns_applied();
    if (was_on && !on)
        transform_release();
    return NULL;
}

const struct engine probes_engine = {"probes", acquire, apply};

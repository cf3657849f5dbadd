/* The default engine: rewrites the chosen methods as their classes load, and no others. */
#include "jvm/jvm.h"
#include "jvm/vm_structs.h"
#include "profilers/methods/arguments.h"
#include "profilers/methods/engine.h"
#include "profilers/methods/probe_classes.h"
#include "profilers/methods/selection.h"
#include "support/cost.h"
#include "support/status.h"

#include <errno.h>
#include <stdatomic.h>

static jvmtiEnv *env;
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

static void JNICALL on_class_file(jvmtiEnv *jvmti, JNIEnv *jni, jclass redefined, jobject loader,
                                  const char *name, jobject domain, jint size,
                                  const unsigned char *bytes, jint *new_size,
                                  unsigned char **new_bytes)
{
    COST_SCOPE;
    /* A loader need not give the name; then the rewriter reads it. */
    if (!rewriting || (name && !wants_class(cursor_of_text(name))))
        return;
    const struct rewriter rewriter = {PROBE_CLASS, choose, refused, NULL,
                                      can_capture ? &argument_capturer : NULL};
    JP_AUTO_BUFFER struct jp_buffer out = {0};
    int result = rewrite_class(&rewriter, bytes, (size_t)size, &out);
    if (result > 0 && (*jvmti)->Allocate(jvmti, (jlong)out.size, new_bytes) != JVMTI_ERROR_NONE)
        result = -ENOMEM;
    if (result > 0) {
        memcpy(*new_bytes, out.data, out.size);
        *new_size = (jint)out.size;
    } else if (result < 0 && name) {
        status_warn("the methods of %s are not timed: %s", name,
                    result == -ENOMEM ? "memory ran out" : "its class file is malformed");
    }
}

/* The hook stays off until VMInit: with one on at its start, the JVM refuses its AOT cache. */
static bool acquire(void)
{
    if (!env)
        env = jvm_new_env();
    const jvmtiCapabilities wanted = {.can_retransform_classes = 1};
    const jvmtiEventCallbacks callbacks = {.ClassFileLoadHook = on_class_file};
    return env && (*env)->AddCapabilities(env, &wanted) == JVMTI_ERROR_NONE &&
           (*env)->SetEventCallbacks(env, &callbacks, sizeof(callbacks)) == JVMTI_ERROR_NONE;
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

static bool is_affected(JNIEnv *jni, jclass class, enum selection_change change)
{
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

static void retransform_alone(jclass class)
{
    const jvmtiError error = (*env)->RetransformClasses(env, 1, &class);
    char *signature = NULL;
    if (error && (*env)->GetClassSignature(env, class, &signature, NULL) == JVMTI_ERROR_NONE) {
        const struct cursor name = class_name_in(signature);
        status_warn("the JVM refused to change the timed methods of %.*s (JVMTI error %d)",
                    (int)name.left, (const char *)name.at, error);
    }
    jvm_free(signature);
}

/* The JVM hands the hook each class's original bytes, so this both adds and removes probes. */
static void retransform_loaded_classes(JNIEnv *jni, enum selection_change change)
{
    jclass *classes = NULL;
    const jint count = loaded_classes(jni, &classes);
    jint affected = 0;
    for (jint i = 0; i < count; i++) {
        if (is_affected(jni, classes[i], change))
            classes[affected++] = classes[i];
        else
            (*jni)->DeleteLocalRef(jni, classes[i]);
    }
    /* Together they take one pause, but one class's failure fails them all. */
    const bool failed = affected && (*env)->RetransformClasses(env, affected, classes);
    for (jint i = 0; i < affected; i++) {
        if (failed)
            retransform_alone(classes[i]);
        (*jni)->DeleteLocalRef(jni, classes[i]);
    }
    jvm_free(classes);
}

/*
 * Under -Xshare:dump, JDK 11 would archive the probes, and no JVM could start from that archive
 * without the agent. In a training run, JDK 25 crashes at exit if a core class was retransformed.
 */
static bool jvm_archives_its_own_classes(void)
{
    bool is_default;
    const char *const *training =
        jvm_version() >= 25 ? vm_flag("AOTConfiguration", &is_default) : NULL;
    return (training && *training) || (jvm_version() < 17 && jvm_flag_is_on("DumpSharedSpaces"));
}

static const char *apply(JNIEnv *jni, bool on)
{
    if (on && jvm_archives_its_own_classes())
        return "this JVM is making an AOT cache or a CDS archive, which must hold no probes";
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
    rewriting = on;
    jvm_enable(env, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, true);
    retransform_loaded_classes(jni, on ? if_on : SELECTION_ENDED);
    selection_forget_previous();
    argument_patterns_applied();
    jvm_enable(env, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, on);
    return NULL;
}

const struct engine probes_engine = {"probes", acquire, apply};

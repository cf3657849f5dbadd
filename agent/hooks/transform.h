/*
 * The agent's one class-file hook, and retransformation. The JVM hands the hook each class's
 * original bytes, so retransforming a class both adds code to it and removes code from it.
 */
#pragma once

#include "bytecode/bytes.h"
#include "jvm/jvm.h"

/* In the order in which they get a class. */
enum transformer_id {
    TRANSFORMER_PROBES,
    TRANSFORMER_ADVICE,
    TRANSFORMERS,
};

struct class_source {
    JNIEnv *jni;
    jobject loader;
    const char *name; /* NULL if the loader gave none. */
    bool is_loaded;   /* It is being retransformed or redefined. */
};

/* Tells whether it wrote a class to `out`. */
typedef bool transformer(const struct class_source *source, struct cursor bytes,
                         struct jp_buffer *out);

/* Takes the capability to retransform, and tells whether the JVM gave it. May be repeated. */
bool transform_acquire(enum transformer_id id, transformer *function);

/* NULL, or why no class of this JVM may be changed. */
const char *transform_obstacle(void);

/*
 * The hook is on from a hold until as many releases. It slows down every class that comes from a
 * CDS archive. Never hold it before VMInit: the JVM would refuse its AOT cache.
 */
void transform_hold(void);
void transform_release(void);

/* `name` has slashes, and `error` is JVMTI's. */
typedef void transform_refusal(struct cursor name, int error);

/* Both hold the hook meanwhile. The second does those loaded classes that `is_affected` chooses. */
void transform_class(jclass class, transform_refusal *refused);
void transform_loaded_classes(JNIEnv *jni,
                              bool (*is_affected)(JNIEnv *jni, jclass class, void *context),
                              void *context, transform_refusal *refused);

/* "Lcom/acme/Dao;" gives "com/acme/Dao". Failed for NULL, an array or a primitive type. */
static inline struct cursor class_name_in(const char *signature)
{
    struct cursor in = cursor_of_text(signature ? signature : "");
    if (cursor_u8(&in) != 'L')
        in.failed = true;
    return cursor_take(&in, in.left - 1);
}

/* Every loaded class, as local references in an array for jvm_free(). Returns their number. */
jint loaded_classes(JNIEnv *jni, jclass **classes);

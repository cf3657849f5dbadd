#include "jvm/method_names.h"

#include "jvm/class_names.h"
#include "jvm/jvm.h"
#include "support/cost.h"
#include "support/status.h"

#include <stdio.h>
#include <uthash.h>

struct line_start {
    uint16_t bci;
    uint16_t line;
};

struct method {
    jmethodID id;
    UT_hash_handle hh;
    uint32_t bytes;
    uint32_t line_count;
    struct line_start lines[]; /* The name follows. */
};

static struct method *methods; /* Oldest first. */
static int64_t cached_bytes;
static int64_t max_cached_bytes;

static char *name_of(struct method *method)
{
    return (char *)&method->lines[method->line_count];
}

static void shrink_to(int64_t bytes)
{
    while (methods && cached_bytes > bytes) {
        struct method *oldest = methods;
        HASH_DEL(methods, oldest);
        cached_bytes -= oldest->bytes;
        cost_add_memory(-(int64_t)oldest->bytes);
        free(oldest);
    }
}

void method_names_reset(int64_t max_bytes)
{
    const jvmtiCapabilities capabilities = {.can_get_line_numbers = 1};
    if ((*jvm_env())->AddCapabilities(jvm_env(), &capabilities))
        status_off("lineNumbers", "this JVM does not give line numbers");
    shrink_to(0);
    max_cached_bytes = max_bytes;
}

static struct method *create(jmethodID id, const char *signature, const char *name)
{
    jvmtiEnv *env = jvm_env();
    jint line_count = 0;
    jvmtiLineNumberEntry *lines = NULL;
    if ((*env)->GetLineNumberTable(env, id, &line_count, &lines))
        line_count = 0;

    char class[CLASS_NAME_SIZE];
    class_name(signature, class);
    const size_t name_size = strlen(class) + 1 + strnlen(name, CLASS_NAME_SIZE) + 1;
    const size_t bytes = sizeof(struct method) + line_count * sizeof(struct line_start) + name_size;
    struct method *method = malloc(bytes);
    if (method) {
        *method = (struct method){.id = id, .bytes = bytes, .line_count = line_count};
        for (jint i = 0; i < line_count; i++)
            method->lines[i] = (struct line_start){lines[i].start_location, lines[i].line_number};
        snprintf(name_of(method), name_size, "%s.%s", class, name);
    }
    jvm_free(lines);
    return method;
}

/* The class comes first: the reference to it keeps the method from being unloaded meanwhile. */
static struct method *resolve(JNIEnv *jni, jmethodID id)
{
    jvmtiEnv *env = jvm_env();
    jclass class = NULL;
    if ((*env)->GetMethodDeclaringClass(env, id, &class) || !class)
        return NULL;

    char *signature = NULL;
    char *name = NULL;
    struct method *method = NULL;
    if (!(*env)->GetClassSignature(env, class, &signature, NULL) &&
        !(*env)->GetMethodName(env, id, &name, NULL, NULL))
        method = create(id, signature, name);
    jvm_free(signature);
    jvm_free(name);
    (*jni)->DeleteLocalRef(jni, class);
    return method;
}

static struct method *look_up(JNIEnv *jni, jmethodID id)
{
    struct method *method = NULL;
    HASH_FIND_PTR(methods, &id, method);
    if (method || !(method = resolve(jni, id)))
        return method;

    shrink_to(max_cached_bytes - method->bytes);
    HASH_ADD_PTR(methods, id, method);
    if (!method->hh.tbl) {
        free(method);
        return NULL;
    }
    cached_bytes += method->bytes;
    cost_add_memory(method->bytes);
    return method;
}

/* A line table is in no particular order. */
static uint32_t line_at(const struct method *method, int32_t bci)
{
    const struct line_start *best = NULL;
    for (uint32_t i = 0; i < method->line_count; i++) {
        const struct line_start *start = &method->lines[i];
        if (start->bci <= bci && (!best || start->bci >= best->bci))
            best = start;
    }
    return best ? best->line : 0;
}

const char *method_name(JNIEnv *jni, jmethodID method, int32_t bci, uint32_t *line)
{
    *line = 0;
    if (!method)
        return "[unknown_method]";
    struct method *found = look_up(jni, method);
    if (!found)
        return "[unloaded]";
    *line = line_at(found, bci);
    return name_of(found);
}

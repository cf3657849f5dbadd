#include "profilers/metrics/buffer_pools.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"

#include <string.h>

#define CHANNELS "sun/nio/ch/FileChannelImpl"

enum {
    FIGURES = 3,
    ANY_RELEASE = 1000
};

static const char *const figure_names[FIGURES] = {"count", "memoryUsed", "totalCapacity"};

static const struct definition {
    const char *name;
    int first_jdk;
    int last_jdk;
    const char *holder;
    const char *fields[FIGURES];
} definitions[] = {
    {"direct", 8, 9, "java/nio/Bits", {"count", "reservedMemory", "totalCapacity"}},
    {"direct", 10, ANY_RELEASE, "java/nio/Bits", {"COUNT", "RESERVED_MEMORY", "TOTAL_CAPACITY"}},
    {"mapped", 8, 13, CHANNELS "$Unmapper", {"count", "totalSize", "totalCapacity"}},
    {"mapped",
     14,
     ANY_RELEASE,
     CHANNELS "$DefaultUnmapper",
     {"count", "totalSize", "totalCapacity"}},
    {"mapped - 'non-volatile memory'",
     14,
     ANY_RELEASE,
     CHANNELS "$SyncUnmapper",
     {"count", "totalSize", "totalCapacity"}},
};

/* Global references. */
struct boot_class {
    jstring name;
    jclass initialised;
};

struct counter {
    jfieldID field;
    char type; /* 'I', 'J', or 'L' for an AtomicLong; 0 if there is no such field. */
};

static struct pool {
    struct boot_class holder;
    struct counter counters[FIGURES];
} pools[JP_COUNT(definitions)];

static struct boot_class channels;
static bool is_prepared;

static bool name_class(JNIEnv *jni, const char *name, struct boot_class *out)
{
    if (out->name)
        return true;
    jstring text = (*jni)->NewStringUTF(jni, name);
    if (!jvm_clear_exception(jni))
        out->name = (*jni)->NewGlobalRef(jni, text);
    (*jni)->DeleteLocalRef(jni, text);
    return out->name;
}

/* It stops at the first failure: the heap is full, and each further try would force a collection.
 */
void buffer_pools_prepare(JNIEnv *jni)
{
    is_prepared = name_class(jni, CHANNELS, &channels);
    for (size_t i = 0; i < JP_COUNT(definitions) && is_prepared; i++)
        if (jvm_version() >= definitions[i].first_jdk && jvm_version() <= definitions[i].last_jdk)
            is_prepared = name_class(jni, definitions[i].holder, &pools[i].holder);
}

/* Whether the application has initialised the class. Given slashes, the JVM makes no new string. */
static bool is_initialised(JNIEnv *jni, struct boot_class *class)
{
    if (class->initialised)
        return true;
    jclass (*find)(JNIEnv *, jobject loader, jstring) = jvm_symbol("JVM_FindLoadedClass");
    jclass loaded = find ? find(jni, NULL, class->name) : NULL;
    jvmtiEnv *jvmti = jvm_env();
    jint status = 0;
    if (!jvm_clear_exception(jni) && loaded &&
        (*jvmti)->GetClassStatus(jvmti, loaded, &status) == JVMTI_ERROR_NONE &&
        (status & JVMTI_CLASS_STATUS_INITIALIZED))
        class->initialised = (*jni)->NewGlobalRef(jni, loaded);
    return class->initialised;
}

/* JNI's own look-up needs the type, which differs among updates, and allocates an error if wrong.
 */
static struct counter find_counter(jclass holder, const char *wanted)
{
    jvmtiEnv *jvmti = jvm_env();
    struct counter found = {0};
    jint count = 0;
    jfieldID *fields = NULL;
    if ((*jvmti)->GetClassFields(jvmti, holder, &count, &fields) != JVMTI_ERROR_NONE)
        return found;
    for (jint i = 0; i < count && !found.type; i++) {
        char *name = NULL;
        char *type = NULL;
        if ((*jvmti)->GetFieldName(jvmti, holder, fields[i], &name, &type, NULL) !=
            JVMTI_ERROR_NONE)
            continue;
        if (strcmp(name, wanted) == 0 &&
            (strchr("IJ", *type) || strcmp(type, "Ljava/util/concurrent/atomic/AtomicLong;") == 0))
            found = (struct counter){fields[i], *type};
        jvm_free(name);
        jvm_free(type);
    }
    jvm_free(fields);
    return found;
}

/* -1 if it is unknown. */
static int64_t read_counter(JNIEnv *jni, jclass holder, struct counter counter)
{
    if (counter.type == 'I')
        return (*jni)->GetStaticIntField(jni, holder, counter.field);
    if (counter.type == 'J')
        return (*jni)->GetStaticLongField(jni, holder, counter.field);
    jobject atomic = counter.type ? (*jni)->GetStaticObjectField(jni, holder, counter.field) : NULL;
    if (!atomic)
        return -1;
    jclass class = (*jni)->GetObjectClass(jni, atomic);
    jfieldID value = (*jni)->GetFieldID(jni, class, "value", "J");
    const int64_t result = jvm_clear_exception(jni) ? -1 : (*jni)->GetLongField(jni, atomic, value);
    (*jni)->DeleteLocalRef(jni, class);
    (*jni)->DeleteLocalRef(jni, atomic);
    return result;
}

/* A pool whose class is not yet initialised has had no buffer. */
static json_t *describe_pool(JNIEnv *jni, const struct definition *definition, struct pool *pool)
{
    if (!pool->holder.initialised && is_initialised(jni, &pool->holder))
        for (int i = 0; i < FIGURES; i++)
            pool->counters[i] = find_counter(pool->holder.initialised, definition->fields[i]);
    jclass holder = pool->holder.initialised;
    json_t *fields = json_pack("{ss}", "name", definition->name);
    for (int i = 0; i < FIGURES; i++) {
        const int64_t value = holder ? read_counter(jni, holder, pool->counters[i]) : 0;
        if (value >= 0)
            json_object_set_new(fields, figure_names[i], json_integer(value));
    }
    return fields;
}

bool buffer_pools_describe(JNIEnv *jni, json_t *record)
{
    if (!is_prepared)
        return false;
    const bool has_channels = is_initialised(jni, &channels);
    json_t *list = json_array();
    for (size_t i = 0; i < JP_COUNT(definitions); i++)
        if (pools[i].holder.name && (has_channels || strcmp(definitions[i].name, "direct") == 0))
            json_array_append_new(list, describe_pool(jni, &definitions[i], &pools[i]));
    json_object_set_new(record, "bufferPools", list);
    return true;
}

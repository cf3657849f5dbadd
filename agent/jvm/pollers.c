#include "jvm/pollers.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "support/status.h"

#define MAP "java/util/concurrent/ConcurrentHashMap"
#define POLLERS "[L" POLLER_CLASS ";"
#define LONGEST_CHAIN 8
#define LOCAL_REFERENCES (8 + 2 * LONGEST_CHAIN)

/* For reading and for writing, each an array whose length is a power of two. */
static jobjectArray pollers[2];
static jclass map_class;
static jfieldID map_field, table_field, hash_field, value_field, next_field;

static jobject static_object(JNIEnv *jni, jclass class, const char *name, const char *type)
{
    jfieldID field = (*jni)->GetStaticFieldID(jni, class, name, type);
    return jvm_clear_exception(jni) ? NULL : (*jni)->GetStaticObjectField(jni, class, field);
}

/* JDK 21 has the arrays in static fields, and later releases in one object. */
static jobjectArray find_array(JNIEnv *jni, jclass poller, const char *static_name,
                               const char *name)
{
    if (jvm_version() == 21)
        return static_object(jni, poller, static_name, POLLERS);
    jobject all = static_object(jni, poller, "POLLERS", "L" POLLER_CLASS "$Pollers;");
    jfieldID field = all ? jvm_field(jni, (*jni)->GetObjectClass(jni, all), name, POLLERS) : NULL;
    return field ? (*jni)->GetObjectField(jni, all, field) : NULL;
}

static bool find_tables(JNIEnv *jni)
{
    jclass poller = jvm_boot_class(jni, POLLER_CLASS);
    jclass node = jvm_boot_class(jni, MAP "$Node");
    if (!jvm_class_has_status(poller, JVMTI_CLASS_STATUS_INITIALIZED))
        return false;
    map_class = (*jni)->NewGlobalRef(jni, jvm_boot_class(jni, MAP));
    map_field = jvm_field(jni, poller, "map", "Ljava/util/Map;");
    table_field = jvm_field(jni, map_class, "table", "[L" MAP "$Node;");
    hash_field = jvm_field(jni, node, "hash", "I");
    value_field = jvm_field(jni, node, "val", "Ljava/lang/Object;");
    next_field = jvm_field(jni, node, "next", "L" MAP "$Node;");
    pollers[0] = (*jni)->NewGlobalRef(jni, find_array(jni, poller, "READ_POLLERS", "readPollers"));
    pollers[1] =
        (*jni)->NewGlobalRef(jni, find_array(jni, poller, "WRITE_POLLERS", "writePollers"));
    return map_field && table_field && hash_field && value_field && next_field && pollers[0] &&
           pollers[1];
}

static jobject element_for(JNIEnv *jni, jobjectArray array, jint hash)
{
    const jsize length = array ? (*jni)->GetArrayLength(jni, array) : 0;
    jobject element =
        length ? (*jni)->GetObjectArrayElement(jni, array, hash & (length - 1)) : NULL;
    return jvm_clear_exception(jni) ? NULL : element;
}

/* No two descriptors have one hash. A bin that is being moved, or is a tree, finds nothing. */
static bool is_entered(JNIEnv *jni, jobject poller, int fd, jobject thread)
{
    jobject map = poller ? (*jni)->GetObjectField(jni, poller, map_field) : NULL;
    if (!map || !(*jni)->IsInstanceOf(jni, map, map_class))
        return false;
    const jint hash = fd ^ fd >> 16;
    jobject node = element_for(jni, (*jni)->GetObjectField(jni, map, table_field), hash);
    for (int i = 0; node && i < LONGEST_CHAIN; i++) {
        if ((*jni)->GetIntField(jni, node, hash_field) == hash)
            return (*jni)->IsSameObject(jni, (*jni)->GetObjectField(jni, node, value_field),
                                        thread);
        node = (*jni)->GetObjectField(jni, node, next_field);
    }
    return false;
}

bool poller_has(JNIEnv *jni, int fd, jobject thread)
{
    static bool looked;
    static bool known;
    if ((looked && !known) || (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        jvm_clear_exception(jni);
        return false;
    }
    if (!looked && !(known = find_tables(jni)))
        status_off("virtualThreadPeers",
                   "this JDK's " POLLER_CLASS " is not as the agent knows it");
    looked = true;
    bool found = false;
    for (size_t i = 0; known && !found && i < JP_COUNT(pollers); i++)
        found = is_entered(jni, element_for(jni, pollers[i], fd), fd, thread);
    (*jni)->PopLocalFrame(jni, NULL);
    return found;
}

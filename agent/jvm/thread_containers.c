#include "jvm/thread_containers.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"

#include <string.h>

#define MAP "java/util/concurrent/ConcurrentHashMap"
#define CONTAINERS "jdk/internal/vm/ThreadContainers"
#define SET "Ljava/util/Set;"
#define MOST_STEPS 16384
#define LOCAL_REFERENCES 48

/* The containers that can hold virtual threads, and the field with their set of them. */
static const struct {
    const char *signature;
    const char *field;
} containers[] = {
    {"Ljava/util/concurrent/ThreadPerTaskExecutor;", "threads"},
    {"Ljdk/internal/vm/SharedThreadContainer;", "virtualThreads"},
};

struct search {
    JNIEnv *jni;
    bool (*matches)(JNIEnv *jni, jobject thread, const void *argument);
    const void *argument;
    int steps_left;
    jclass key_set;
    jfieldID map, table, key, next, referent;
};

/* Returns a new local reference to the thread that was sought, or NULL. */
typedef jobject visitor(struct search *search, jobject key);

static jobject visit_chain(struct search *search, jobject node, visitor *visit)
{
    JNIEnv *jni = search->jni;
    jobject found = NULL;
    while (node && !found && search->steps_left-- > 0) {
        jobject key = (*jni)->GetObjectField(jni, node, search->key);
        jobject next = (*jni)->GetObjectField(jni, node, search->next);
        found = key ? visit(search, key) : NULL;
        (*jni)->DeleteLocalRef(jni, key);
        (*jni)->DeleteLocalRef(jni, node);
        node = next;
    }
    (*jni)->DeleteLocalRef(jni, node);
    return found;
}

/* Every set here is a ConcurrentHashMap's keys. Deletes the reference to it. */
static jobject visit_set(struct search *search, jobject set, visitor *visit)
{
    JNIEnv *jni = search->jni;
    const bool is_known = set && (*jni)->IsInstanceOf(jni, set, search->key_set);
    jobject map = is_known ? (*jni)->GetObjectField(jni, set, search->map) : NULL;
    jobject table = map ? (*jni)->GetObjectField(jni, map, search->table) : NULL;
    const jsize size = table ? (*jni)->GetArrayLength(jni, table) : 0;
    jobject found = NULL;
    for (jsize i = 0; i < size && !found && search->steps_left-- > 0; i++)
        found = visit_chain(search, (*jni)->GetObjectArrayElement(jni, table, i), visit);
    (*jni)->DeleteLocalRef(jni, table);
    (*jni)->DeleteLocalRef(jni, map);
    (*jni)->DeleteLocalRef(jni, set);
    return found;
}

static jobject visit_thread(struct search *search, jobject thread)
{
    JNIEnv *jni = search->jni;
    return search->matches(jni, thread, search->argument) ? (*jni)->NewLocalRef(jni, thread) : NULL;
}

static jobject visit_container(struct search *search, jobject reference)
{
    JNIEnv *jni = search->jni;
    jobject container = (*jni)->GetObjectField(jni, reference, search->referent);
    char *signature = container ? jvm_signature_of(jni, container) : NULL;
    jobject threads = NULL;
    for (size_t i = 0; signature && i < JP_COUNT(containers); i++) {
        if (strcmp(signature, containers[i].signature) != 0)
            continue;
        jclass class = (*jni)->GetObjectClass(jni, container);
        jfieldID field = jvm_field(jni, class, containers[i].field, SET);
        threads = field ? (*jni)->GetObjectField(jni, container, field) : NULL;
        (*jni)->DeleteLocalRef(jni, class);
    }
    jvm_free(signature);
    (*jni)->DeleteLocalRef(jni, container);
    return visit_set(search, threads, visit_thread);
}

/* NULL unless the program has initialised the class. */
static jobject static_set(JNIEnv *jni, const char *class_name, const char *name)
{
    jclass class = jvm_boot_class(jni, class_name);
    jfieldID field = jvm_class_has_status(class, JVMTI_CLASS_STATUS_INITIALIZED)
                         ? (*jni)->GetStaticFieldID(jni, class, name, SET)
                         : NULL;
    return jvm_clear_exception(jni) || !field ? NULL
                                              : (*jni)->GetStaticObjectField(jni, class, field);
}

static bool find_fields(struct search *search)
{
    JNIEnv *jni = search->jni;
    jclass node = jvm_boot_class(jni, MAP "$Node");
    search->key_set = jvm_boot_class(jni, MAP "$KeySetView");
    search->map = jvm_field(jni, search->key_set, "map", "L" MAP ";");
    search->table = jvm_field(jni, jvm_boot_class(jni, MAP), "table", "[L" MAP "$Node;");
    search->key = jvm_field(jni, node, "key", "Ljava/lang/Object;");
    search->next = jvm_field(jni, node, "next", "L" MAP "$Node;");
    search->referent = jvm_field(jni, jvm_boot_class(jni, "java/lang/ref/Reference"), "referent",
                                 "Ljava/lang/Object;");
    return search->map && search->table && search->key && search->next && search->referent;
}

jobject thread_containers_find(JNIEnv *jni,
                               bool (*matches)(JNIEnv *jni, jobject thread, const void *argument),
                               const void *argument)
{
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        jvm_clear_exception(jni);
        return NULL;
    }
    struct search search = {jni, matches, argument, .steps_left = MOST_STEPS};
    jobject found = NULL;
    if (find_fields(&search)) {
        jobject loose =
            static_set(jni, CONTAINERS "$RootContainer$TrackingRootContainer", "VTHREADS");
        found = visit_set(&search, loose, visit_thread);
        search.steps_left = MOST_STEPS;
        if (!found)
            found = visit_set(&search, static_set(jni, CONTAINERS, "CONTAINER_REGISTRY"),
                              visit_container);
    }
    return (*jni)->PopLocalFrame(jni, found);
}

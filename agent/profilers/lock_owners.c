#include "profilers/lock_owners.h"

#include "hotspot/heap.h"
#include "hotspot/java_thread.h"
#include "hotspot/layout.h"
#include "hotspot/monitors.h"
#include "hotspot/unmounted.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvm/thread_containers.h"
#include "jvm/virtual_threads.h"
#include "jvmpulse/util.h"
#include "sampling/origin.h"
#include "sampling/request_threads.h"
#include "sampling/requests.h"

#include <string.h>

#define FIRST_RELEASE_WITH_LONG_STATE 25

enum {
    REENTRANT_LOCK,
    READ_WRITE_LOCK
};

/* Threads also park on conditions, latches and futures, where they wait for work, not a lock. */
static const struct lock_class lock_classes[] = {
    [REENTRANT_LOCK] = {"Ljava/util/concurrent/locks/ReentrantLock;", WAIT_FOR_OWNED_LOCK},
    [READ_WRITE_LOCK] = {"Ljava/util/concurrent/locks/ReentrantReadWriteLock;",
                         WAIT_FOR_OWNED_LOCK},
    {"Ljava/util/concurrent/locks/StampedLock;", WAIT_FOR_SHARED_LOCK},
    {"Ljava/util/concurrent/Semaphore;", WAIT_FOR_SHARED_LOCK},
};

/* Of Thread. */
static jfieldID park_blocker, eetop, id_field, name_field;
/* These are found from the first object that has them, so that no class is loaded. */
static _Atomic(jfieldID) owner_field, state_field, carrier_field, interrupted_field;

static jfieldID field_of(JNIEnv *jni, jobject object, _Atomic(jfieldID) *field, const char *name,
                         const char *type)
{
    if (!*field) {
        jclass class = (*jni)->GetObjectClass(jni, object);
        *field = jvm_field(jni, class, name, type);
        (*jni)->DeleteLocalRef(jni, class);
    }
    return *field;
}

bool lock_classes_start(JNIEnv *jni)
{
    if (!park_blocker)
        park_blocker = jvm_thread_field(jni, "parkBlocker", "Ljava/lang/Object;");
    return park_blocker != NULL;
}

const struct lock_class *lock_class_parked_on(JNIEnv *jni, jthread thread, jobject *blocker)
{
    *blocker = thread && park_blocker ? (*jni)->GetObjectField(jni, thread, park_blocker) : NULL;
    char *name = *blocker ? jvm_signature_of(jni, *blocker) : NULL;
    const struct lock_class *found = NULL;
    for (size_t i = 0; name && !found && i < JP_COUNT(lock_classes); i++) {
        const size_t size = strlen(lock_classes[i].signature) - 1;
        if (strncmp(name, lock_classes[i].signature, size) == 0 &&
            (name[size] == '$' || name[size] == ';'))
            found = &lock_classes[i];
    }
    jvm_free(name);
    return found;
}

/* A program may also park with the lock itself as the blocker, which has no field for its owner. */
static bool is_synchronizer(JNIEnv *jni, jobject blocker)
{
    char *signature = jvm_signature_of(jni, blocker);
    const bool is = signature && strstr(signature, "Sync;");
    jvm_free(signature);
    return is;
}

struct lock lock_parked_on(JNIEnv *jni, jthread thread)
{
    jobject blocker;
    const struct lock_class *class = lock_class_parked_on(jni, thread, &blocker);
    if (!class || class->kind != WAIT_FOR_OWNED_LOCK || !is_synchronizer(jni, blocker) ||
        !field_of(jni, blocker, &owner_field, "exclusiveOwnerThread", "Ljava/lang/Thread;"))
        return (struct lock){0};
    return (struct lock){.synchronizer = blocker, .signature = class->signature};
}

bool virtual_thread_is_interrupted(JNIEnv *jni, jthread thread)
{
    return thread && field_of(jni, thread, &interrupted_field, "interrupted", "Z") &&
           (*jni)->GetBooleanField(jni, thread, interrupted_field);
}

uintptr_t lock_owner_offset(void)
{
    return heap_field_offset(owner_field);
}

const char *lock_owners_start(JNIEnv *jni)
{
    if (!walker.uses_tables)
        return "it needs walker=vm";
    if (monitors_init())
        return "this JVM's tables do not describe its monitors";
    if (!name_field) {
        eetop = jvm_thread_field(jni, "eetop", "J");
        id_field = jvm_thread_field(jni, "tid", "J");
        name_field = jvm_thread_field(jni, "name", "Ljava/lang/String;");
    }
    return eetop && id_field ? NULL : "this JVM's threads are not as expected";
}

/* JavaThread is freed when its thread ends, so the registry must confirm what is read from it. */
static struct owner owner_on(JNIEnv *jni, jthread carrier, jthread java)
{
    const uintptr_t java_thread = (uintptr_t)(*jni)->GetLongField(jni, carrier, eetop);
    const pid_t tid = (pid_t)vm_read(vm_read(java_thread, vm.thread_os_thread), vm.os_thread_id);
    struct thread *thread = tid > 0 ? thread_find(tid) : NULL;
    if (thread && java_thread_of(thread->jni) == java_thread)
        return (struct owner){.thread = thread, .java = java};
    return (struct owner){.marker = java_thread ? UNKNOWN_HOLDER : "[ended_thread]", .java = java};
}

static bool is_virtual(JNIEnv *jni, jthread java)
{
    char *signature = jvm_signature_of(jni, java);
    const bool is = signature && strcmp(signature, "Ljava/lang/VirtualThread;") == 0;
    jvm_free(signature);
    return is;
}

static struct owner owner_that_is(JNIEnv *jni, jthread java)
{
    if (!java)
        return (struct owner){.marker = UNKNOWN_HOLDER};
    if (!is_virtual(jni, java) ||
        !field_of(jni, java, &carrier_field, "carrierThread", "Ljava/lang/Thread;"))
        return owner_on(jni, java, java);
    jthread carrier = (*jni)->GetObjectField(jni, java, carrier_field);
    return carrier ? owner_on(jni, carrier, java) : (struct owner){.java = java};
}

/* Its state counts readers in the upper half, and the writer's holds in the lower. */
static bool has_readers(JNIEnv *jni, jobject synchronizer)
{
    const bool is_long = jvm_version() >= FIRST_RELEASE_WITH_LONG_STATE;
    if (!field_of(jni, synchronizer, &state_field, "state", is_long ? "J" : "I"))
        return true;
    return is_long ? (*jni)->GetLongField(jni, synchronizer, state_field) >> 32
                   : (*jni)->GetIntField(jni, synchronizer, state_field) >> 16;
}

static struct owner synchronizer_owner(JNIEnv *jni, struct lock lock)
{
    jthread java = (*jni)->GetObjectField(jni, lock.synchronizer, owner_field);
    if (java)
        return owner_that_is(jni, java);
    const bool is_shared = lock.signature == lock_classes[READ_WRITE_LOCK].signature &&
                           has_readers(jni, lock.synchronizer);
    return (struct owner){.marker = is_shared ? SHARED_LOCK : BETWEEN_HOLDERS};
}

static bool holds(const struct thread *thread, uintptr_t monitor, uintptr_t owner)
{
    JNIEnv *its_jni = thread ? thread->jni : NULL;
    return its_jni && monitor_owner_is(monitor, owner, java_thread_of(its_jni));
}

static bool has_id(JNIEnv *jni, jobject thread, const void *java_id)
{
    return thread && (*jni)->GetLongField(jni, thread, id_field) == *(const int64_t *)java_id;
}

static bool is_frozen_with(JNIEnv *jni, jobject thread, const void *monitor)
{
    uintptr_t objects[LOCK_STACK_CAPACITY];
    for (size_t count = unmounted_locks(jni, thread, objects); count > 0; count--)
        if (monitor_is_of(*(const uintptr_t *)monitor, objects[count - 1]))
            return true;
    return false;
}

/* A thread that serves a request, or has waited for a lock, is found without a search. */
static jthread unmounted_owner(JNIEnv *jni, uintptr_t monitor, uintptr_t owner)
{
    if (!vm_has(vm.thread_owner_id) || !virtual_threads_in_use(jni) || unmounted_prepare(jni) != 0)
        return NULL;
    const int64_t java_id = monitor_owner_id(owner);
    if (!java_id)
        return thread_containers_find(jni, is_frozen_with, &monitor);
    const struct waiter waiter = waiter_with_id(java_id);
    const int place = request_find(java_id);
    jthread java = place >= 0 && request_thread_next(place) == place ? request_thread_at(jni, place)
                                                                     : waiter_thread(jni, &waiter);
    return has_id(jni, java, &java_id) ? java : thread_containers_find(jni, has_id, &java_id);
}

struct owner lock_owner(JNIEnv *jni, struct lock lock, struct thread *likely)
{
    if (lock.synchronizer)
        return synchronizer_owner(jni, lock);
    if (!lock.monitor)
        return (struct owner){.marker = UNKNOWN_HOLDER};
    const uintptr_t owner = monitor_owner(lock.monitor);
    if (!owner)
        return (struct owner){.marker = BETWEEN_HOLDERS};
    if (holds(likely, lock.monitor, owner))
        return (struct owner){.thread = likely};
    for (uint32_t i = 0; i < thread_registry.slots_used; i++)
        if (holds(&thread_registry.slots[i], lock.monitor, owner))
            return (struct owner){.thread = &thread_registry.slots[i]};
    const struct owner found = owner_that_is(jni, unmounted_owner(jni, lock.monitor, owner));
    /* The search takes long enough for the lock to pass on. */
    return monitor_owner(lock.monitor) == owner ? found : (struct owner){.marker = BETWEEN_HOLDERS};
}

int64_t owner_java_id(JNIEnv *jni, struct owner owner)
{
    return owner.java ? (*jni)->GetLongField(jni, owner.java, id_field)
                      : origin_java_id(owner.thread);
}

bool owners_are_same(JNIEnv *jni, struct owner a, struct owner b)
{
    return !a.marker && !b.marker && a.thread == b.thread &&
           (*jni)->IsSameObject(jni, a.java, b.java);
}

void owner_name(JNIEnv *jni, struct owner owner, char name[THREAD_NAME_SIZE])
{
    jstring string = name_field ? (*jni)->GetObjectField(jni, owner.java, name_field) : NULL;
    const char *text = string ? (*jni)->GetStringUTFChars(jni, string, NULL) : NULL;
    thread_name_fit(text ? text : THREAD_UNKNOWN, name);
    if (text)
        (*jni)->ReleaseStringUTFChars(jni, string, text);
    jvm_clear_exception(jni);
    (*jni)->DeleteLocalRef(jni, string);
}

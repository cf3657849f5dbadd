/*
 * Finds the thread that holds a monitor or an exclusive lock of java.util.concurrent, with no
 * safepoint. For the agent's threads, after memory_guard_check() and within a JNI local frame.
 */
#pragma once

#include "jvm/threads.h"
#include "sampling/lock_waits.h"

/* One of the two is set, unless there is no lock. */
struct lock {
    uintptr_t monitor;
    jobject synchronizer;  /* A local reference to an AbstractOwnableSynchronizer. */
    const char *signature; /* Of the synchronizer's lock. */
};

struct owner {
    const char *marker;    /* If no live thread is known to hold the lock, the reason. */
    struct thread *thread; /* Itself or its carrier. NULL for a virtual thread that is on none. */
    jthread java;          /* A local reference. It may be NULL if `thread` is not. */
};

#define BETWEEN_HOLDERS "[between_holders]"
#define SHARED_LOCK "[shared_lock]"
#define UNKNOWN_HOLDER "[unknown_holder]"

/* Whenever the settings change. Returns NULL, or why owners cannot be found. */
const char *lock_owners_start(JNIEnv *jni);

/* A lock of java.util.concurrent. */
struct lock_class {
    const char *signature;
    enum wait_kind kind;
};

/* For any Java thread: the class of lock that `thread` is parked on, or NULL. Sets `blocker`. */
const struct lock_class *lock_class_parked_on(JNIEnv *jni, jthread thread, jobject *blocker);
/* Prepares that, and tells whether it can work. */
bool lock_classes_start(JNIEnv *jni);

/* The lock that `thread` is parked on, if it is one that can have an owner. Accepts NULL. */
struct lock lock_parked_on(JNIEnv *jni, jthread thread);

/* An interrupted virtual thread is still in its park until it gets a carrier. Accepts NULL. */
bool virtual_thread_is_interrupted(JNIEnv *jni, jthread thread);

/*
 * An empty `lock` gives UNKNOWN_HOLDER. `likely` is tried first, and may be NULL. It makes up to 8
 * local references.
 */
struct owner lock_owner(JNIEnv *jni, struct lock lock, struct thread *likely);

bool owners_are_same(JNIEnv *jni, struct owner a, struct owner b);
int64_t owner_java_id(JNIEnv *jni, struct owner owner);
/* The name of an owner that has `java`. */
void owner_name(JNIEnv *jni, struct owner owner, char name[THREAD_NAME_SIZE]);

/* Where a synchronizer has its owner, once lock_parked_on() has found one. */
uintptr_t lock_owner_offset(void);

/*
 * Times the waits of threads for locks and pooled connections, for the `lock` profile. It also adds
 * them up by the place where threads wait, from which the `holder` profile takes its weights.
 */
#pragma once

#include "stacks/frame.h"

#include <jvmti.h>
#include <stdatomic.h>
#include <stdbool.h>

#define WAITS_MAX 8192
#define WAIT_PLACES 512

enum wait_kind {
    WAIT_FOR_MONITOR,
    WAIT_FOR_OWNED_LOCK,  /* A park on a lock that may have an exclusive owner. */
    WAIT_FOR_SHARED_LOCK, /* A park on one that records no owner. */
    WAIT_FOR_POOL,
};

/* Where the agent learns of a wait. One that begins within one of a later row is part of that. */
enum wait_source {
    WAIT_IN_JVM,          /* Its events, and Unsafe.park. */
    WAIT_IN_VIRTUAL_PARK, /* Advice in the method that waits. */
    WAIT_IN_POOL,         /* Advice in a method that returns before the wait. */
};

struct awaited {
    enum wait_kind kind;
    uint32_t connections; /* Of a pool. */
    uintptr_t id;         /* HotSpot's ObjectMonitor or 0, or a pool's id. */
    enum wait_source source;
    bool has_timeout; /* Known only of a virtual thread's park. */
};

/* `env` lends its thread-local storage. */
void lock_waits_init(jvmtiEnv *env);
/* Names a method, as in a class file, whose waits for a semaphore are waits for work. */
void lock_waits_exempt(const char *class_name, const char *method);
/* Set while the lock profile is on. */
extern _Atomic bool lock_waits_are_timed;

/* The calling thread is about to wait for a lock of the class with this signature. */
void lock_wait_begin(JNIEnv *jni, const char *signature, struct awaited awaited, int64_t now);
/* Does nothing unless the thread is in a wait from this source. It counts its own cost. */
void lock_wait_end(enum wait_source source);

/* Records all the time waited so far. */
void lock_waits_flush(JNIEnv *jni);

/* One class of lock, and the innermost frames of the threads that wait for it. */
extern struct wait_place {
    _Atomic int64_t pending_ns; /* Waited here, and not yet charged to a holder. */
    _Atomic int32_t waiters;
    enum wait_kind kind;
    char *signature; /* NULL in the first place, which takes the waits that find no room. */
    uint32_t users;
} wait_places[WAIT_PLACES];

/* No place from this one on has been used. */
extern _Atomic uint32_t wait_places_used;

/* Frees those that nobody uses and that have no time pending. Nobody may be reading them. */
void wait_places_release(void);

/*
 * Brings `pending_ns` up to date, and draws one of each place's waiters: `drawn` gets its entry, or
 * -1. Returns the start of the latest wait under way, or 0. For one thread at a time.
 */
int64_t lock_waits_draw(int drawn[WAIT_PLACES]);

/*
 * lock_waits_await() sleeps until a wait that may have a holder has begun since
 * lock_waits_expect(). It also ends after `nanos`, unless that is negative, and at
 * lock_waits_wake().
 */
void lock_waits_expect(void);
void lock_waits_await(int64_t nanos);
void lock_waits_wake(void);

/* What other threads can learn of a thread that has waited in this window. */
struct waiter {
    int entry;
    uint64_t serial;
    int64_t java_id;
    int64_t since; /* 0 unless it is waiting. */
    struct awaited awaited;
    const struct wait_place *place;
};

/* Entries have the numbers below this. */
int lock_waits_count(void);
struct waiter waiter_at(int entry);
/* All zeros if there is none. */
struct waiter waiter_with_id(int64_t java_id);
/* Whether it is still in the same wait. */
bool waiter_still_waits(const struct waiter *waiter);
/* A local reference to its Thread, or NULL. */
jthread waiter_thread(JNIEnv *jni, const struct waiter *waiter);
/* For java_stack_free(). Empty unless it still waits, and has a stack of its own. */
struct stack waiter_stack(const struct waiter *waiter);

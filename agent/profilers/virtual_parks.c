/*
 * The advice is JvmpulseParks.java. It goes into VirtualThread when that class is linked, which is
 * usually when a program first uses virtual threads. An event for unmounts would slow them all.
 */
#include "profilers/virtual_parks.h"

#include "hooks/hooks.h"
#include "jvm/virtual_threads.h"
#include "jvmpulse/clock.h"
#include "profilers/lock_owners.h"
#include "profilers/park_classes.h"
#include "support/cost.h"
#include "support/status.h"

#define VIRTUAL_THREAD "java/lang/VirtualThread"
/* A million may queue at one semaphore. The table must keep room that is quick to find. */
#define PARKS_MAX (WAITS_MAX / 4 * 3)

static _Atomic int32_t under_way;
static _Atomic uint64_t untimed;

JNIEXPORT jboolean JNICALL Java_java_lang_JvmpulseParks_begin(JNIEnv *jni, jclass class,
                                                              jthread thread, jboolean has_timeout);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseParks_end(JNIEnv *jni, jclass class, jthread thread);

static bool take_room(void)
{
    if (under_way++ < PARKS_MAX)
        return true;
    under_way--;
    untimed++;
    return false;
}

jboolean Java_java_lang_JvmpulseParks_begin(JNIEnv *jni, jclass class, jthread thread,
                                            jboolean has_timeout)
{
    if (!lock_waits_are_timed)
        return false;
    const int64_t now = jp_monotonic_nanos();
    const int64_t begun = cost_callback_begin((uint64_t)now);
    jobject blocker;
    const struct lock_class *lock = lock_class_parked_on(jni, thread, &blocker);
    const bool is_timed = lock && take_room();
    if (is_timed) {
        const struct awaited awaited = {
            .kind = lock->kind, .source = WAIT_IN_VIRTUAL_PARK, .has_timeout = has_timeout};
        lock_wait_begin(jni, lock->signature, awaited, now);
    }
    cost_callback_end(begun);
    return is_timed;
}

void Java_java_lang_JvmpulseParks_end(JNIEnv *jni, jclass class, jthread thread)
{
    if (!thread)
        return;
    lock_wait_end(WAIT_IN_VIRTUAL_PARK);
    under_way--;
}

static const JNINativeMethod natives[] = {
    {"begin", "(Ljava/lang/Object;Z)Z", (void *)Java_java_lang_JvmpulseParks_begin},
    {"end", "(Ljava/lang/Object;)V", (void *)Java_java_lang_JvmpulseParks_end},
    {0},
};

static const struct hook hooks[] = {
    {VIRTUAL_THREAD, "park", "()V", .enter = {"parking", "t"}, .exit = {"unparked", "o"}},
    {VIRTUAL_THREAD, "parkNanos", "(J)V", .enter = {"parkingForAWhile", "t"},
     .exit = {"unparked", "o"}},
};

static bool is_wanted(const struct options *options)
{
    return options->lock;
}

static struct java_class advice = {park_classes, natives, .needs = NULL};
static const struct hook_set set = {"virtual-threads", is_wanted, &advice, hooks, JP_COUNT(hooks)};

void virtual_parks_load(void)
{
    hooks_register(&set);
}

void virtual_parks_report(JNIEnv *jni)
{
    status_dropped("lockWaits", atomic_exchange(&untimed, 0));
    if (lock_waits_are_timed && virtual_threads_in_use(jni) && !hooks_are_active(&set))
        status_off("virtualThreadParks", "the lock profile lacks the waits of virtual threads for "
                                         "java.util.concurrent locks, unless they are pinned");
}

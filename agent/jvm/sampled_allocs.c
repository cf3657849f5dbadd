/*
 * On JDK 19 to 21, a native thread that attaches while SampledObjectAlloc is on gets two JVMTI
 * states (JDK-8319935). One outlives the thread, and the JVM writes through it into freed memory
 * when events change and when it exits. So there the event is paused while a thread attaches.
 * That thread cannot call JVMTI yet, and so one of ours does the switching.
 */
#include "jvm/sampled_allocs.h"

#include "jvm/jvm.h"
#include "support/cost.h"
#include "support/status.h"
#include "support/wait.h"

#define THREAD_NAME "jvmpulse-alloc"
#define ATTACH_TIMEOUT_NS (10 * JP_NANOS_PER_SECOND)
/* Switching visits every thread. A pause lasts this many times its cost, which bounds the sum. */
#define PAUSE_PER_COST 50

typedef jint JNICALL attach_function(JavaVM *, void **, void *);

static const struct JNIInvokeInterface_ *original;
static jvmtiEnv *alloc_env;

/* Never held across a call into the JVM. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static bool wanted;
static bool failed;
static int attaching;
static enum {
    EVENT_OFF,
    EVENT_SWITCHING,
    EVENT_ON
} event;

static void count_attaching(int change)
{
    COST_SCOPE;
    pthread_mutex_lock(&lock);
    attaching += change;
    pthread_cond_broadcast(&changed);
    const int64_t deadline = jp_monotonic_nanos() + ATTACH_TIMEOUT_NS;
    while (change > 0 && event != EVENT_OFF && wait_until(&changed, &lock, deadline))
        continue;
    pthread_mutex_unlock(&lock);
}

static jint attach_in_pause(attach_function *attach, JavaVM *vm, void **jni, void *arguments)
{
    void *present;
    if (original->GetEnv(vm, &present, JNI_VERSION_1_6) != JNI_EDETACHED)
        return attach(vm, jni, arguments);
    count_attaching(1);
    const jint result = attach(vm, jni, arguments);
    count_attaching(-1);
    return result;
}

static jint JNICALL attach_thread(JavaVM *vm, void **jni, void *arguments)
{
    return attach_in_pause(original->AttachCurrentThread, vm, jni, arguments);
}

static jint JNICALL attach_daemon(JavaVM *vm, void **jni, void *arguments)
{
    return attach_in_pause(original->AttachCurrentThreadAsDaemon, vm, jni, arguments);
}

/* Called with the lock held. Returns the CPU time that it took. */
static int64_t switch_event(bool on)
{
    event = EVENT_SWITCHING;
    pthread_mutex_unlock(&lock);
    const int64_t start = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    const bool switched = jvm_enable(alloc_env, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, on);
    const int64_t cost = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID) - start;
    pthread_mutex_lock(&lock);
    failed |= !switched;
    event = on && switched ? EVENT_ON : EVENT_OFF;
    pthread_cond_broadcast(&changed);
    return cost;
}

static void count_pause(int64_t nanos)
{
    static int64_t unreported;
    unreported += nanos;
    status_dropped("allocSeconds", (uint64_t)(unreported / JP_NANOS_PER_SECOND));
    unreported %= JP_NANOS_PER_SECOND;
}

static void pause_for_attaching(void)
{
    const int64_t start = jp_monotonic_nanos();
    const int64_t end = start + switch_event(false) * PAUSE_PER_COST;
    while (wait_until(&changed, &lock, end))
        continue;
    while (attaching > 0)
        pthread_cond_wait(&changed, &lock);
    count_pause(jp_monotonic_nanos() - start);
}

/* Called with the lock held. An exiting JVM would wait 300 ms for a thread that stayed in it. */
static bool join_or_leave(bool join)
{
    pthread_mutex_unlock(&lock);
    const bool joined = join && jvm_join(THREAD_NAME);
    if (!join)
        original->DetachCurrentThread(jvm_vm());
    pthread_mutex_lock(&lock);
    failed |= join && !joined;
    pthread_cond_broadcast(&changed);
    return joined;
}

static void keep_switching(void *unused)
{
    bool joined = false;
    pthread_mutex_lock(&lock);
    while (!failed) {
        if (event == EVENT_OFF && joined != wanted)
            joined = join_or_leave(wanted);
        else if (event == EVENT_ON && !wanted)
            switch_event(false);
        else if (event == EVENT_ON && attaching > 0)
            pause_for_attaching();
        else if (event == EVENT_OFF && wanted && attaching == 0)
            switch_event(true);
        else
            pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
}

static void watch_attaching(jvmtiEnv *env)
{
    static struct JNIInvokeInterface_ wrapped;
    alloc_env = env;
    wait_init(&changed);
    original = *jvm_vm();
    wrapped = *original;
    wrapped.AttachCurrentThread = attach_thread;
    wrapped.AttachCurrentThreadAsDaemon = attach_daemon;
    __atomic_store_n(jvm_vm(), &wrapped, __ATOMIC_RELEASE);
    pthread_t thread;
    if (cost_start_thread(THREAD_NAME, keep_switching, NULL, &thread) != 0)
        failed = true;
}

bool sampled_allocs_enable(jvmtiEnv *env, bool on)
{
    if (!env || jvm_version() < 19 || jvm_version() > 21)
        return jvm_enable(env, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, on);
    if (!alloc_env)
        watch_attaching(env);

    pthread_mutex_lock(&lock);
    wanted = on;
    pthread_cond_broadcast(&changed);
    const int64_t deadline = jp_monotonic_nanos() + JP_NANOS_PER_SECOND;
    while (!failed && event != (on ? EVENT_ON : EVENT_OFF) && wait_until(&changed, &lock, deadline))
        continue;
    const bool works = !failed;
    pthread_mutex_unlock(&lock);
    return works;
}

void sampled_allocs_release(void)
{
    if (!alloc_env)
        return;
    pthread_mutex_lock(&lock);
    wanted = false;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

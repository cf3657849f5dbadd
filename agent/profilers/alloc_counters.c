/*
 * Reads the fields behind ThreadMXBean.getThreadAllocatedBytes directly. The bean would allocate,
 * and search the list of all threads under its lock, each time that a thread ends.
 */
#include "profilers/alloc_counters.h"

#include "jvm/jvm.h"
#include "jvm/threads.h"
#include "jvm/vm_structs.h"
#include "sampling/pool_tasks.h"
#include "sampling/samples.h"
#include "sampling/thread_labels.h"

#include <pthread.h>

#define READ_TRIES 8

/* Offsets from a thread's JNIEnv, which lies within the JVM's own thread structure. */
static struct {
    ptrdiff_t retired_bytes;
    ptrdiff_t buffer_start;
    ptrdiff_t buffer_top;
} layout;

/* An ending thread takes it after it has left the registry, so none is freed while it is read. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_recording;
static int64_t charged[THREADS_MAX];

static int64_t field(JNIEnv *jni, ptrdiff_t offset)
{
    return __atomic_load_n((int64_t *)((char *)jni + offset), __ATOMIC_ACQUIRE);
}

int64_t *alloc_counters_retired_field(JNIEnv *jni)
{
    return (int64_t *)((char *)jni + layout.retired_bytes);
}

int64_t alloc_counters_read(JNIEnv *jni)
{
    for (int tries = 0; tries < READ_TRIES; tries++) {
        const int64_t retired = field(jni, layout.retired_bytes);
        const int64_t start = field(jni, layout.buffer_start);
        const int64_t top = field(jni, layout.buffer_top);
        if (start == field(jni, layout.buffer_start) && retired == field(jni, layout.retired_bytes))
            return retired + (start && top > start ? top - start : 0);
    }
    return 0;
}

static void charge(const struct thread *thread, JNIEnv *jni)
{
    const int64_t bytes = alloc_counters_read(jni) - charged[thread_slot(thread)];
    if (bytes <= 0)
        return;
    charged[thread_slot(thread)] += bytes;
    if (!is_recording)
        return;
    struct label_set labels;
    thread_labels(thread, &labels);
    const struct sample sample = {
        .marker = "[allocated_by_thread]", .labels = &labels, .weight = bytes, .count = 1};
    sample_record(JP_KIND_ALLOC, &sample);
}

static void charge_all(void)
{
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        JNIEnv *jni = thread_registry.slots[i].jni;
        if (jni)
            charge(&thread_registry.slots[i], jni);
    }
}

static void at_task_end(struct thread *thread, JNIEnv *jni, bool is_like_next)
{
    pthread_mutex_lock(&lock);
    charge(thread, jni);
    pthread_mutex_unlock(&lock);
}

static void JNICALL on_thread_end(jvmtiEnv *env, JNIEnv *jni, jthread java)
{
    const struct thread *thread = thread_current();
    if (!thread)
        return;
    pthread_mutex_lock(&lock);
    charge(thread, jni);
    charged[thread_slot(thread)] = 0;
    pthread_mutex_unlock(&lock);
}

bool alloc_counters_locate(JNIEnv *jni)
{
    const int retired = vm_offset("Thread", "_allocated_bytes");
    const int buffer = vm_offset("Thread", "_tlab");
    const int start = vm_offset("ThreadLocalAllocBuffer", "_start");
    const int top = vm_offset("ThreadLocalAllocBuffer", "_top");
    const intptr_t structure = (intptr_t)jvm_own_thread(jni);
    if (retired < 0 || buffer < 0 || start < 0 || top < 0 || !structure)
        return false;
    const ptrdiff_t base = structure - (intptr_t)jni;
    layout.retired_bytes = base + retired;
    layout.buffer_start = base + buffer + start;
    layout.buffer_top = base + buffer + top;
    return true;
}

/* What was allocated until now is recorded or skipped according to the former setting. */
static void set_recording(bool next)
{
    pthread_mutex_lock(&lock);
    if (is_recording || next)
        charge_all();
    is_recording = next;
    pthread_mutex_unlock(&lock);
}

bool alloc_counters_start(JNIEnv *jni)
{
    /* Environments hear of an event in the order of their creation: the registry's comes first. */
    static jvmtiEnv *env;
    if (!env && alloc_counters_locate(jni))
        env = jvm_listen(NULL, &(jvmtiEventCallbacks){.ThreadEnd = on_thread_end});
    if (!jvm_enable(env, JVMTI_EVENT_THREAD_END, true))
        return false;
    set_recording(true);
    pool_tasks_at_end(ACCOUNT_ALLOCATION, at_task_end);
    return true;
}

void alloc_counters_flush(void)
{
    set_recording(is_recording);
}

void alloc_counters_stop(void)
{
    set_recording(false);
}

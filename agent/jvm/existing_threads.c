/*
 * Thread.eetop points to HotSpot's JavaThread, which holds the JNIEnv and leads to the kernel's id.
 * It is freed when the thread ends, so it is read only under a lock that every ending thread takes,
 * and only if the thread has not been there yet.
 */
#include "jvm/existing_threads.h"

#include "jvm/jvm.h"
#include "jvm/threads.h"
#include "jvm/vm_structs.h"
#include "jvmpulse/buffer.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

struct layout {
    jfieldID eetop;
    ptrdiff_t jni;
    int os_thread;
    int tid;
};

static atomic_bool adopting;
/* Never held across a call into the JVM. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct jp_buffer ended; /* JNIEnv pointers. */

void existing_threads_expect(void)
{
    adopting = true;
}

void existing_threads_note_end(JNIEnv *jni)
{
    if (!adopting)
        return;
    pthread_mutex_lock(&lock);
    if (adopting)
        jp_buffer_append(&ended, (const void *)&jni, sizeof(jni));
    pthread_mutex_unlock(&lock);
}

static bool may_have_ended(JNIEnv *jni)
{
    return ended.failed ||
           (ended.size && memmem(ended.data, ended.size, (const void *)&jni, sizeof(jni)));
}

static char *java_thread_of(JNIEnv *jni, const struct layout *layout, jthread java)
{
    return (char *)(intptr_t)(*jni)->GetLongField(jni, java, layout->eetop);
}

static pid_t tid_of(const struct layout *layout, const char *java_thread)
{
    const char *os_thread = *(const char *const *)(java_thread + layout->os_thread);
    return os_thread ? *(const pid_t *)(os_thread + layout->tid) : 0;
}

/* Measured on the calling thread, whose id also proves it. */
static bool find_layout(JNIEnv *jni, struct layout *layout)
{
    layout->eetop = jvm_thread_field(jni);
    layout->os_thread = vm_offset("JavaThread", "_osthread");
    if (layout->os_thread < 0)
        layout->os_thread = vm_offset("Thread", "_osthread");
    layout->tid = vm_offset("OSThread", "_thread_id");
    if (!layout->eetop || layout->os_thread < 0 || layout->tid < 0)
        return false;

    const char *own = jvm_own_thread(jni);
    layout->jni = (char *)jni - own;
    return own && tid_of(layout, own) == gettid();
}

static void adopt(JNIEnv *jni, const struct layout *layout, jthread java)
{
    char *java_thread = java_thread_of(jni, layout, java);
    jthread reference = java_thread ? (*jni)->NewGlobalRef(jni, java) : NULL;
    if (!reference)
        return;
    JNIEnv *its_jni = (JNIEnv *)(java_thread + layout->jni);

    pthread_mutex_lock(&lock);
    const pid_t tid = may_have_ended(its_jni) ? 0 : tid_of(layout, java_thread);
    struct thread *thread = tid > 0 ? threads_add(tid) : NULL;
    jthread none = NULL;
    const bool kept = thread && atomic_compare_exchange_strong(&thread->java, &none, reference);
    if (kept)
        thread->jni = its_jni;
    pthread_mutex_unlock(&lock);
    if (!kept)
        (*jni)->DeleteGlobalRef(jni, reference);
}

/*
 * Unlike GetAllThreads, this lists threads at a safepoint. By then one that slipped past ThreadEnd
 * before it was switched on is marked as exiting, and is left out.
 */
static bool adopt_all(JNIEnv *jni, const struct layout *layout)
{
    jvmtiStackInfo *threads = NULL;
    jint count = 0;
    if ((*jvm_env())->GetAllStackTraces(jvm_env(), 0, &threads, &count))
        return false;
    /* Only for -Xcheck:jni, which would warn of so many references. */
    (*jni)->EnsureLocalCapacity(jni, count + 1);
    jvm_clear_exception(jni);
    for (jint i = 0; i < count; i++) {
        adopt(jni, layout, threads[i].thread);
        (*jni)->DeleteLocalRef(jni, threads[i].thread);
    }
    jvm_free(threads);
    return true;
}

bool existing_threads_adopt(JNIEnv *jni)
{
    struct layout layout;
    const bool adopted = find_layout(jni, &layout) && adopt_all(jni, &layout);
    pthread_mutex_lock(&lock);
    adopting = false;
    jp_buffer_free(&ended);
    pthread_mutex_unlock(&lock);
    return adopted;
}

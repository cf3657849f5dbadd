/* Follows Java threads as they start, change their names and end. */
#include "jvm/jvm.h"
#include "jvm/natives.h"
#include "jvm/threads.h"
#include "jvm/vm_structs.h"
#include "jvmpulse/buffer.h"
#include "jvmpulse/clock.h"
#include "stacks/native/native.h"
#include "support/cost.h"
#include "support/status.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

/*
 * Enters the Java threads that no ThreadStart announced into the registry: all that are older than
 * an attach, and the JDK's first few, such as the Finalizer.
 *
 * Thread.eetop points to HotSpot's JavaThread, which holds the JNIEnv and leads to the kernel's id.
 * It is freed when the thread ends, so it is read only under a lock that every ending thread takes,
 * and only if the thread has not been there yet.
 */

struct layout {
    jfieldID eetop;
    ptrdiff_t jni;
    int os_thread;
    int tid;
};

static _Atomic(jfieldID) java_id_field;
static atomic_bool adopting;
/* Never held across a call into the JVM. */
static pthread_mutex_t adoption_lock = PTHREAD_MUTEX_INITIALIZER;
static struct jp_buffer ended; /* JNIEnv pointers. */

/* First thing in every ThreadEnd. */
static void note_end_during_adoption(JNIEnv *jni)
{
    if (!adopting)
        return;
    pthread_mutex_lock(&adoption_lock);
    if (adopting)
        jp_buffer_append(&ended, (const void *)&jni, sizeof(jni));
    pthread_mutex_unlock(&adoption_lock);
}

static bool may_have_ended(JNIEnv *jni)
{
    return ended.failed ||
           (ended.size && memmem(ended.data, ended.size, (const void *)&jni, sizeof(jni)));
}

static int64_t java_id_of(JNIEnv *jni, jthread java)
{
    return java_id_field ? (*jni)->GetLongField(jni, java, java_id_field) : 0;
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
    layout->eetop = jvm_thread_field(jni, "eetop", "J");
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
    const int64_t java_id = java_id_of(jni, java);

    pthread_mutex_lock(&adoption_lock);
    const pid_t tid = may_have_ended(its_jni) ? 0 : tid_of(layout, java_thread);
    struct thread *thread = tid > 0 ? threads_add(tid) : NULL;
    jthread none = NULL;
    const bool kept = thread && atomic_compare_exchange_strong(&thread->java, &none, reference);
    if (kept) {
        thread->java_id = java_id;
        thread->jni = its_jni;
    }
    pthread_mutex_unlock(&adoption_lock);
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

/* Once ThreadStart and ThreadEnd are on. False if this JVM does not describe its threads. */
static bool adopt_existing_threads(JNIEnv *jni)
{
    struct layout layout;
    const bool adopted = find_layout(jni, &layout) && adopt_all(jni, &layout);
    pthread_mutex_lock(&adoption_lock);
    adopting = false;
    jp_buffer_free(&ended);
    pthread_mutex_unlock(&adoption_lock);
    return adopted;
}

/* Starts, renames and ends. */

#define RETURN_PAUSE_NS (JP_NANOS_PER_MILLI / 10)
#define SCAN_PERIOD_NS (200 * JP_NANOS_PER_MILLI)

/* Marks the reference in a slot while it is lent. No address in user space has this bit. */
#define LENT (UINTPTR_MAX / 2 + 1)

static jvmtiEnv *threads_env;
static void (*_Atomic sigterm_listener)(void);

static bool is_lent(jthread java)
{
    return ((uintptr_t)java & LENT) != 0;
}

static jthread as_lent(jthread java)
{
    return (jthread)((uintptr_t)java | LENT);
}

jthread thread_borrow(struct thread *thread)
{
    jthread java = thread->java;
    if (!java || is_lent(java))
        return NULL;
    return atomic_compare_exchange_strong(&thread->java, &java, as_lent(java)) ? java : NULL;
}

/* If the thread has ended meanwhile, it has left its reference for the borrower to delete. */
void thread_return(JNIEnv *jni, struct thread *thread, jthread java)
{
    jthread expected = as_lent(java);
    if (!atomic_compare_exchange_strong(&thread->java, &expected, java))
        (*jni)->DeleteGlobalRef(jni, java);
}

/*
 * JDK 8 frees an ending thread while a JVMTI call on it, such as GetThreadState, may still lock its
 * mutex (JDK-8167108). So there the thread waits until its borrower is done, which takes moments.
 */
static void withdraw_reference(JNIEnv *jni, struct thread *thread)
{
    const struct timespec pause = jp_timespec(RETURN_PAUSE_NS);
    jthread former = thread->java;
    while (is_lent(former) || !atomic_compare_exchange_strong(&thread->java, &former, NULL)) {
        nanosleep(&pause, NULL);
        former = thread->java;
    }
    if (former)
        (*jni)->DeleteGlobalRef(jni, former);
}

static void replace_reference(JNIEnv *jni, struct thread *thread, jthread java)
{
    jthread former = atomic_exchange(&thread->java, java);
    if (former && !is_lent(former))
        (*jni)->DeleteGlobalRef(jni, former);
}

/* Reads again if another thread has set a name meanwhile, so that the newest one stays. */
static void read_name(JNIEnv *jni, struct thread *thread, jthread java)
{
    char name[THREAD_NAME_SIZE];
    uint32_t version;
    do {
        version = thread->name_version;
        jvmtiThreadInfo info;
        if ((*threads_env)->GetThreadInfo(threads_env, java, &info))
            return;
        thread_name_fit(info.name, name);
        jvm_free(info.name);
        (*jni)->DeleteLocalRef(jni, info.thread_group);
        (*jni)->DeleteLocalRef(jni, info.context_class_loader);
        if (thread_registry.name_hooks.before_rename)
            thread_registry.name_hooks.before_rename(jni, thread, name);
    } while (!threads_rename_if_unchanged(thread, version, name));
}

void threads_on_sigterm(void (*listener)(void))
{
    sigterm_listener = listener;
}

/* The JDK runs a signal's Java handler on a new thread, which it names after the signal. */
static void check_for_sigterm(const struct thread *thread)
{
    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    void (*listener)(void) = sigterm_listener;
    if (listener && strcmp(name, "SIGTERM handler") == 0)
        listener();
}

static void JNICALL on_thread_start(jvmtiEnv *env, JNIEnv *jni, jthread java)
{
    COST_SCOPE;
    struct thread *thread = threads_add(gettid());
    if (!thread)
        return;
    thread->java_id = java_id_of(jni, java);
    thread->jni = jni;
    /* Before the name is read, since the thread's creator may be changing it just now. */
    (*env)->SetThreadLocalStorage(env, java, thread);
    read_name(jni, thread, java);
    replace_reference(jni, thread, (*jni)->NewGlobalRef(jni, java));
    check_for_sigterm(thread);
}

static void JNICALL on_thread_end(jvmtiEnv *env, JNIEnv *jni, jthread java)
{
    COST_SCOPE;
    note_end_during_adoption(jni);
    struct thread *thread = thread_current();
    if (!thread)
        return;
    threads_leave_jvm(thread);
    thread->jni = NULL;
    if (jvm_version() < 11)
        withdraw_reference(jni, thread);
    else
        replace_reference(jni, thread, NULL);
}

static void note_rename(JNIEnv *jni, jthread java)
{
    COST_SCOPE;
    void *thread = NULL;
    if (!(*threads_env)->GetThreadLocalStorage(threads_env, java, &thread) && thread)
        read_name(jni, thread, java);
}

static void JNICALL set_native_name(JNIEnv *jni, jobject java, jstring name)
{
    note_rename(jni, java);
    typedef void JNICALL function(JNIEnv *, jobject, jstring);
    ((function *)natives_original(NATIVE_SET_THREAD_NAME))(jni, java, name);
}

void threads_load(void)
{
    if (threads_env || threads_init() != 0)
        return;
    const jvmtiEventCallbacks callbacks = {.ThreadStart = on_thread_start,
                                           .ThreadEnd = on_thread_end};
    threads_env = jvm_listen(NULL, &callbacks);
    adopting = true; /* Before ThreadEnd is switched on. */
    if (jvm_enable(threads_env, JVMTI_EVENT_THREAD_END, true) &&
        jvm_enable(threads_env, JVMTI_EVENT_THREAD_START, true))
        natives_wrap(NATIVE_SET_THREAD_NAME, (void *)set_native_name);
}

static void scan_forever(void *unused)
{
    for (;;) {
        native_refresh();
        const struct timespec period = jp_timespec(SCAN_PERIOD_NS);
        nanosleep(&period, NULL);
        threads_scan();
    }
}

/* Threads older than VMInit or the attach have no name yet, and others may have a new one. */
static void name_known_threads(JNIEnv *jni)
{
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        struct thread *thread = &thread_registry.slots[i];
        jthread java = thread_borrow(thread);
        if (java) {
            (*threads_env)->SetThreadLocalStorage(threads_env, java, thread);
            thread->java_id = java_id_of(jni, java);
            read_name(jni, thread, java);
            thread_return(jni, thread, java);
        }
    }
}

void threads_adopt(JNIEnv *jni)
{
    if (!threads_env)
        return;
    java_id_field = jvm_thread_field(jni, "tid", "J");
    if (!adopt_existing_threads(jni))
        status_off("existingThreads", "this JVM does not describe its threads, so those that "
                                      "started before the agent have no Java frames");
    jthread current = NULL;
    if (!(*threads_env)->GetCurrentThread(threads_env, &current))
        on_thread_start(threads_env, jni, current);
}

bool threads_start(JNIEnv *jni)
{
    static bool started;
    if (started || !threads_env)
        return started;
    started = true;
    if (!natives_install(jni, NATIVE_SET_THREAD_NAME))
        status_off("threadRenames", "Thread.setName cannot be followed in this JVM");
    name_known_threads(jni);

    threads_scan();
    pthread_t scanner;
    if (cost_start_thread("jvmpulse-scan", scan_forever, NULL, &scanner) != 0)
        status_off("nativeThreads", "no thread could be started to look for them");
    return true;
}

/*
 * From JDK 19 on, Thread.setName calls its native method only when a thread renames itself. A name
 * that another thread gives is found by polling Thread.name.
 */
enum {
    FIRST_JDK_TO_POLL = 19,
    POLL_MS = 100,
    THREADS_PER_POLL = 64, /* Bounds the cost, however many threads there are. */
    CONFIRM_MS = 5,
};

/*
 * A thread that renames itself sets the field just before it tells the agent, and must still bear
 * its old name then, so that what it has gathered goes to its former task. So a difference is given
 * time to go away.
 */
static struct {
    struct thread *thread;
    uint32_t name_version;
} candidates[THREADS_PER_POLL];
static int candidate_count;
static jfieldID name_field;

/* Not GetThreadInfo, which holds up all virtual threads on JDK 21. */
static bool has_new_name(JNIEnv *jni, struct thread *thread, char name[THREAD_NAME_SIZE])
{
    jthread java = thread_borrow(thread);
    if (!java)
        return false;
    jstring string = (*jni)->GetObjectField(jni, java, name_field);
    thread_return(jni, thread, java);
    const char *text = string ? (*jni)->GetStringUTFChars(jni, string, NULL) : NULL;
    char known[THREAD_NAME_SIZE];
    if (text) {
        thread_name_fit(text, name);
        thread_name(thread, known);
        (*jni)->ReleaseStringUTFChars(jni, string, text);
    } else {
        jvm_clear_exception(jni);
    }
    (*jni)->DeleteLocalRef(jni, string);
    return text && strcmp(name, known) != 0;
}

static void find_candidates(JNIEnv *jni)
{
    static uint32_t cursor;
    const uint32_t slots = thread_registry.slots_used;
    for (uint32_t visited = 0, checked = 0; visited < slots && checked < THREADS_PER_POLL;
         visited++) {
        cursor = (cursor + 1) % slots;
        struct thread *thread = &thread_registry.slots[cursor];
        if (!thread->jni)
            continue;
        checked++;
        const uint32_t version = thread->name_version;
        char name[THREAD_NAME_SIZE];
        if (has_new_name(jni, thread, name)) {
            candidates[candidate_count].thread = thread;
            candidates[candidate_count++].name_version = version;
        }
    }
}

static void rename_candidates(JNIEnv *jni)
{
    for (int i = 0; i < candidate_count; i++) {
        char name[THREAD_NAME_SIZE];
        if (has_new_name(jni, candidates[i].thread, name))
            threads_rename_if_unchanged(candidates[i].thread, candidates[i].name_version, name);
    }
    candidate_count = 0;
}

int64_t threads_poll_renames(JNIEnv *jni)
{
    if (!name_field && jvm_version() >= FIRST_JDK_TO_POLL)
        name_field = jvm_thread_field(jni, "name", "Ljava/lang/String;");
    if (!name_field)
        return INT64_MAX;
    if (candidate_count > 0)
        rename_candidates(jni);
    else
        find_candidates(jni);
    return candidate_count > 0 ? CONFIRM_MS : POLL_MS;
}

/* An array on the Java heap holds the threads, since a global reference costs a lock to make. */
#include "sampling/request_threads.h"

#include "jvm/jvm.h"
#include "sampling/requests.h"

static _Atomic(jobjectArray) threads;
/* Only the thread that has a place writes its entries, here and in `threads`. */
static _Atomic bool is_kept[REQUEST_BINDINGS];

static bool make_array(JNIEnv *jni)
{
    jclass class = jvm_boot_class(jni, "java/lang/Thread");
    jobjectArray local = class ? (*jni)->NewObjectArray(jni, REQUEST_BINDINGS, class, NULL) : NULL;
    jobjectArray global = jvm_clear_exception(jni) ? NULL : (*jni)->NewGlobalRef(jni, local);
    jobjectArray none = NULL;
    if (global && !atomic_compare_exchange_strong(&threads, &none, global))
        (*jni)->DeleteGlobalRef(jni, global);
    return threads != NULL;
}

void request_thread_keep(JNIEnv *jni, int64_t java_id, jobject thread)
{
    const int place = request_find(java_id);
    if (place < 0 || is_kept[place] || (!threads && !make_array(jni)))
        return;
    (*jni)->SetObjectArrayElement(jni, threads, place, thread);
    /* Publishes the element to request_thread_next(). */
    atomic_store_explicit(&is_kept[place], !jvm_clear_exception(jni), memory_order_release);
}

void request_thread_drop(JNIEnv *jni, int64_t java_id)
{
    const int place = threads ? request_find(java_id) : -1;
    if (place < 0 || !is_kept[place])
        return;
    atomic_store_explicit(&is_kept[place], false, memory_order_release);
    (*jni)->SetObjectArrayElement(jni, threads, place, NULL);
    jvm_clear_exception(jni);
}

int request_thread_next(int place)
{
    for (place = threads ? place : REQUEST_BINDINGS; place < REQUEST_BINDINGS; place++)
        if (atomic_load_explicit(&is_kept[place], memory_order_acquire))
            return place;
    return -1;
}

jobject request_thread_at(JNIEnv *jni, int place)
{
    jobject thread = (*jni)->GetObjectArrayElement(jni, threads, place);
    jvm_clear_exception(jni);
    return thread;
}

#include "jvm/thread_tasks.h"

#include "jvm/idle_pool.h"
#include "jvm/jvm.h"
#include "jvm/task_names.h"

static task_end_listener *_Atomic task_end_listeners[TASK_ACCOUNTS];

void threads_at_task_end(enum task_account account, task_end_listener *listener)
{
    task_end_listeners[account] = listener;
}

/* Left until a task is seen: the class is then in use, so looking it up initialises nothing. */
static void find_idle_methods(JNIEnv *jni)
{
    static _Atomic bool tried;
    if (tried)
        return;
    jclass pool = (*jni)->FindClass(jni, "java/util/concurrent/ThreadPoolExecutor");
    if (!jvm_clear_exception(jni)) {
        pool_idle_methods[0] =
            (uintptr_t)(*jni)->GetMethodID(jni, pool, "getTask", "()Ljava/lang/Runnable;");
        jvm_clear_exception(jni);
        pool_idle_methods[1] = (uintptr_t)(*jni)->GetMethodID(
            jni, pool, "processWorkerExit", "(Ljava/util/concurrent/ThreadPoolExecutor$Worker;Z)V");
        jvm_clear_exception(jni);
        (*jni)->DeleteLocalRef(jni, pool);
    }
    tried = true;
}

void thread_tasks_note_rename(JNIEnv *jni, struct thread *thread, const char *next_name)
{
    struct spark_task next;
    const bool has_next = spark_task_parse(next_name, &next);
    if (has_next)
        find_idle_methods(jni);

    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    struct spark_task former;
    if (thread->jni != jni || !spark_task_parse(name, &former))
        return;
    for (int i = 0; i < TASK_ACCOUNTS; i++) {
        task_end_listener *listener = task_end_listeners[i];
        if (listener)
            listener(thread, jni, !has_next || next.stage != former.stage);
    }
}

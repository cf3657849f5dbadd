#include "sampling/pool_tasks.h"

#include "jvm/jvm.h"

static task_end_listener *_Atomic task_end_listeners[TASK_ACCOUNTS];

void pool_tasks_at_end(enum task_account account, task_end_listener *listener)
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

/* Whether the set describes a task. `firm` gets those labels of the task that do not give way. */
static bool find_task(const struct label_set *labels, struct label_set *firm)
{
    bool found = false;
    struct label label;
    firm->size = 0;
    for (size_t offset = 0; label_set_next(labels, &offset, &label);) {
        found |= label.key->ends_with_pool_task;
        if (label.key->ends_with_pool_task && !label.key->gives_way)
            label_set_add(firm, label.key, label.value);
    }
    return found;
}

void pool_tasks_note_change(JNIEnv *jni, struct thread *thread, const struct label_set *former,
                            const struct label_set *next)
{
    struct label_set former_task;
    struct label_set next_task;
    const bool has_next = find_task(next, &next_task);
    if (has_next)
        find_idle_methods(jni);
    if (thread->jni != jni || !find_task(former, &former_task))
        return;
    for (int i = 0; i < TASK_ACCOUNTS; i++) {
        task_end_listener *listener = task_end_listeners[i];
        if (listener)
            listener(thread, jni, has_next && label_sets_equal(&former_task, &next_task));
    }
}

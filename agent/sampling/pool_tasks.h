/*
 * Where the tasks of a thread pool end, for the labels that end with them. A pool's thread may keep
 * a finished task's name until its next one, so only its stack shows that it is idle.
 */
#pragma once

#include "jvm/threads.h"
#include "sampling/labels.h"
#include "stacks/frame.h"

/* The jmethodIDs of ThreadPoolExecutor's methods that run between tasks; 0 until they are known. */
extern _Atomic uintptr_t pool_idle_methods[2];

/* Signal-safe. Whether it shows a pool's thread between tasks. One that cannot tell does not. */
bool stack_is_between_tasks(struct stack stack);

/* What is gathered over time, and so must be recorded before a thread takes up another task. */
enum task_account {
    ACCOUNT_WALL,
    ACCOUNT_ALLOCATION,
    TASK_ACCOUNTS
};

/*
 * Called on a thread that is about to lose a task's labels. `is_like_next` tells that the next
 * task's differ only in labels that give way.
 */
typedef void task_end_listener(struct thread *thread, JNIEnv *jni, bool is_like_next);
void pool_tasks_at_end(enum task_account account, task_end_listener *listener);

/* Call before the labels change. Listeners hear only of a thread that changes its own. */
void pool_tasks_note_change(JNIEnv *jni, struct thread *thread, const struct label_set *former,
                            const struct label_set *next);

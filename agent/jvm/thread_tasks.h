/* Notices when a thread ends a Spark task, which Spark shows by renaming the thread. */
#pragma once

#include "jvm/threads.h"

/* What is gathered over time, and so must be recorded before a thread takes up another task. */
enum task_account {
    ACCOUNT_WALL,
    ACCOUNT_ALLOCATION,
    TASK_ACCOUNTS
};

/* Called on a thread that is about to lose the name of a Spark task. */
typedef void task_end_listener(struct thread *thread, JNIEnv *jni, bool stage_changes);
void threads_at_task_end(enum task_account account, task_end_listener *listener);

/* Call while the thread has its former name. Listeners hear only of a thread that renames itself.
 */
void thread_tasks_note_rename(JNIEnv *jni, struct thread *thread, const char *next_name);

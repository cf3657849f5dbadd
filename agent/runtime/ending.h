/* Why the process ends, as far as the agent knows: AgentStatus.exit. Any thread may call these. */
#pragma once

#include <jansson.h>
#include <jni.h>
#include <stdbool.h>

#define ENDING_CRASH "crash"
#define ENDING_OUT_OF_MEMORY "out_of_memory"

/*
 * From a fatal path; copies `exit`, which may be NULL. One that is pending lapses if the process
 * goes on.
 */
void ending_set(const json_t *exit, bool is_pending);

void ending_note_sigterm(void);

/* On the thread that ends the process in an orderly way. `signo` is what it will die of, or 0. */
void ending_begin(int signo);

/* On the window thread. Returns the milliseconds until its next call. */
int64_t ending_poll(JNIEnv *jni);

/* Whether all that the process still does follows from an OutOfMemoryError, as far as is known. */
bool ending_follows_error(void);

/* What a status should say now, or NULL. With `is_last`, for the last of an orderly end. */
json_t *ending_describe(JNIEnv *jni, bool is_last);

/*
 * An orderly end soon after an OutOfMemoryError is described as `exited`, since the program may
 * have caught the error. Its exit code settles that: the second function gives the true cause, or
 * NULL.
 */
bool ending_awaits_exit_code(void);
json_t *ending_settle(int exit_code);

/* What can be learnt of virtual threads without an event for each of them. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>

/* Whether the program has made a virtual thread yet. For the agent's threads. */
bool virtual_threads_in_use(JNIEnv *jni);

/*
 * A local reference to the virtual thread that `carrier` is running, or NULL. It holds up mounts
 * for a moment, so ask only about a carrier that sleeps. For one thread only.
 */
jthread virtual_thread_on(jthread carrier);

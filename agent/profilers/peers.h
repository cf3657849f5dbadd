/* Finds the descriptor that a thread waits for, and names its peer. For the wall thread. */
#pragma once

#include "hotspot/unmounted.h"
#include "jvm/threads.h"
#include "profilers/peer_names.h"

/* The option `peers`. Without it, the functions below find nothing. */
void peers_enable(bool on);

/* For a thread that sleeps in the kernel. The name counts only if it has not run meanwhile. */
bool peer_of_sleeper(const struct thread *thread, struct frame innermost, char name[PEER_SIZE]);

/* For a virtual thread that has parked in the JDK's poller. It makes local references. */
bool peer_of_unmounted(JNIEnv *jni, jobject thread, const struct unmounted *unmounted,
                       char name[PEER_SIZE]);

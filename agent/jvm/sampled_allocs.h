/* Switches the SampledObjectAlloc event, which some JDKs cannot safely leave on. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>

/* Like jvm_enable(). Call it from one thread, with the same environment each time. */
bool sampled_allocs_enable(jvmtiEnv *env, bool on);

/* Lets the thread that does the switching leave the JVM, and does not wait for it. */
void sampled_allocs_release(void);

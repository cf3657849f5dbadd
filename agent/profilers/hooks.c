/* Gives the integrations' hooks a profiler's life cycle. Their records come from others. */
#include "hooks/hooks.h"

#include "sampling/profiler.h"

static void restore(JNIEnv *jni)
{
    hooks_apply(jni, NULL);
}

/* It has no stop(): taking hooks out would pause a JVM that is about to exit. */
const struct profiler hooks_profiler = {.name = "hooks",
                                        .enters_jvm = true,
                                        .load = hooks_load,
                                        .start = hooks_apply,
                                        .tick = hooks_tick,
                                        .describe = hooks_describe,
                                        .restore = restore};

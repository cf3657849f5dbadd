/* The two ways to see calls begin and end. Each asks selection.h, and adds to tally.h. */
#pragma once

#include "hooks/transform.h"

struct engine {
    const char *name;
    /* Takes capabilities, and tells whether the JVM gave them. May be repeated. */
    bool (*acquire)(void);
    /* Times what the selection holds now, or nothing if not `on`. Returns NULL, or why it cannot.
     */
    const char *(*apply)(JNIEnv *jni, bool on);
};

extern const struct engine probes_engine;
extern const struct engine events_engine;

/*
 * For JvmpulseArguments.add(). If events are timing the call whose argument it counts, starts that
 * call's clock again, which leaves out the counting, or drops the call if not `counted`.
 */
void events_restart_call(bool counted);

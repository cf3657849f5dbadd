/*
 * Puts an integration's advice into a framework's methods.
 *
 * Until a class from a framework's packages has been linked, the class-file hook stays off. From
 * then on, classes get their advice as they load. Either way each is looked at again once it is
 * linked, before any of its code runs, and is retransformed if it does not have the right advice.
 */
#pragma once

#include "bytecode/advice.h"
#include "hooks/java_classes.h"
#include "settings/options.h"

#include <jansson.h>

/*
 * The hooks for one framework. They work together or not at all: if a class lacks a hooked method,
 * or advice misses a JvmpulseMember, all are taken out, and `off` in AgentStatus says why under
 * "integration.NAME". Rows with the same class and method are alternatives, of which one must
 * match. A method takes one hook.
 */
struct hook_set {
    const char *name; /* In AgentStatus, such as "tomcat". */
    bool (*is_wanted)(const struct options *options);
    struct java_class *advice; /* Is defined when the first class is hooked. */
    const struct hook *hooks;
    size_t count;
};

/* Before hooks_load(). */
void hooks_register(const struct hook_set *set);

/* As the functions of struct profiler. NULL for `options` takes all hooks out. */
void hooks_load(const struct options *options);
void hooks_apply(JNIEnv *jni, const struct options *options);
void hooks_tick(void);
void hooks_describe(json_t *status);

/* Whether the set has met its framework, and has its hooks in it. */
bool hooks_are_active(const struct hook_set *set);
/* Whether the set has been turned off for good, as on a version that it does not know. */
bool hooks_have_failed(const struct hook_set *set);
/* When the sets with this `is_wanted` were last turned on. Advice missed what ended before. */
int64_t hooks_wanted_since_ns(bool (*is_wanted)(const struct options *options));

#include "hooks/hooks.h"

#include "bytecode/rewriter.h"
#include "hooks/advised_loads.h"
#include "hooks/members.h"
#include "hooks/transform.h"
#include "jvmpulse/clock.h"
#include "support/cost.h"
#include "support/status.h"
#include "support/wait.h"

#include <stdatomic.h>
#include <stdio.h>

#define THREAD_NAME "jvmpulse-hook"
/* The JDK links classes of this package when it starts a Java agent. */
#define JAVA_AGENT_PACKAGE "sun/instrument/"

enum {
    MAX_SETS = 32,
    MAX_HOOKS = 64, /* In one set: a bit each. */
    MAX_WAIT_MS = 3000,
    MAX_TEXT = 512,
    PACKAGE_DEPTH = 3, /* As in "org/apache/catalina/". */
};

struct entry {
    const struct hook_set *set;
    atomic_bool is_wanted;
    atomic_bool has_failed;
    atomic_bool was_met;  /* A class of the framework has been, and our Java classes are defined. */
    atomic_bool is_stale; /* Its loaded classes are to be retransformed. */
    _Atomic int64_t wanted_since_ns;
};

static struct entry entries[MAX_SETS];
static size_t entry_count;
/* Rules out nearly all classes at once. For a name's last byte, a bit for its length. */
static uint64_t hooked_names[UINT8_MAX + 1];
static jvmtiEnv *env;
static atomic_bool sees_loads; /* We hold the class-file hook. */

#define FOR_EACH_ENTRY(it) for (struct entry * (it) = entries; (it) < entries + entry_count; (it)++)

static bool may_be_hooked(struct cursor name)
{
    return name.left && (hooked_names[name.at[name.left - 1]] >> name.left % 64 & 1);
}

void hooks_register(const struct hook_set *set)
{
    if (entry_count == MAX_SETS || set->count > MAX_HOOKS) {
        status_warn("the agent has no room for the integration %s", set->name);
        return;
    }
    entries[entry_count++].set = set;
    for (size_t i = 0; i < set->count; i++) {
        const struct cursor name = cursor_of_text(set->hooks[i].class_name);
        hooked_names[name.at[name.left - 1]] |= UINT64_C(1) << name.left % 64;
    }
}

static bool is_usable(const struct entry *entry)
{
    return entry->is_wanted && !entry->has_failed;
}

static bool is_active(const struct entry *entry)
{
    return is_usable(entry) && entry->was_met;
}

/* For any thread. The next tick takes the set's hooks out. */
static void fail(struct entry *entry, const char *problem)
{
    if (atomic_exchange(&entry->has_failed, true))
        return;
    char feature[MAX_TEXT];
    (void)snprintf(feature, sizeof(feature), "integration.%s", entry->set->name);
    status_off(feature, "%s", problem);
    entry->is_stale = entry->was_met;
}

static void fail_for_version(struct entry *entry, const char *problem)
{
    char text[MAX_TEXT];
    (void)snprintf(text, sizeof(text), "the agent does not know this version: %s", problem);
    fail(entry, text);
}

static void on_missing_member(const char *set, const char *problem)
{
    FOR_EACH_ENTRY (entry)
        if (strcmp(entry->set->name, set) == 0)
            fail_for_version(entry, problem);
}

/* A bit for each of the set's hooks in this class. */
static uint64_t hooks_in(const struct hook_set *set, struct cursor class_name)
{
    uint64_t hooks = 0;
    for (size_t i = 0; may_be_hooked(class_name) && i < set->count; i++)
        hooks |= (uint64_t)cursor_is(class_name, set->hooks[i].class_name) << i;
    return hooks;
}

static uint32_t bit_of(const struct entry *entry)
{
    return 1U << (entry - entries);
}

/* A bit for each entry that has hooks in this class and passes the test. */
static uint32_t sets_in(struct cursor class_name, bool (*test)(const struct entry *entry))
{
    uint32_t sets = 0;
    FOR_EACH_ENTRY (entry)
        if (hooks_in(entry->set, class_name) && test(entry))
            sets |= bit_of(entry);
    return sets;
}

/* The name of a method that the class should have, or NULL. It needs one even if all are optional.
 */
static const char *missing_method(const struct hook_set *set, uint64_t named, uint64_t found)
{
    for (size_t i = 0; i < set->count; i++) {
        bool is_missing = (named >> i & 1) && !(found && set->hooks[i].is_optional);
        for (size_t other = 0; is_missing && other < set->count; other++)
            is_missing = !(found >> other & 1) ||
                         strcmp(set->hooks[other].method, set->hooks[i].method) != 0;
        if (is_missing)
            return set->hooks[i].method;
    }
    return NULL;
}

static void fail_class(struct cursor class_name, const char *problem)
{
    char text[MAX_TEXT];
    (void)snprintf(text, sizeof(text), "%.*s cannot be hooked: %s", (int)class_name.left,
                   (const char *)class_name.at, problem);
    FOR_EACH_ENTRY (entry)
        if (hooks_in(entry->set, class_name) && is_usable(entry))
            fail(entry, text);
}

static void on_refused_class(struct cursor name, int error)
{
    char text[MAX_TEXT];
    (void)snprintf(text, sizeof(text), "the JVM refused (JVMTI error %d)", error);
    fail_class(name, text);
}

/* Rewriting a class. */

static bool matches(const struct hook *hook, const struct method_name *method, uint32_t access)
{
    struct cursor descriptor = method->descriptor;
    return !(access & (ACCESS_BRIDGE | ACCESS_NATIVE | ACCESS_ABSTRACT)) &&
           cursor_is(method->name, hook->method) &&
           cursor_is(method->class_name, hook->class_name) &&
           cursor_is(cursor_take(&descriptor, strlen(hook->descriptor)), hook->descriptor);
}

/* For the class that this thread is rewriting: the entries, and each one's hooks that matched. */
static _Thread_local struct rewriting {
    uint32_t sets;
    uint64_t found[MAX_SETS];
} * rewriting;

static const struct hook *choose(const struct method_name *method, uint32_t access,
                                 const char **advice_class)
{
    FOR_EACH_ENTRY (entry) {
        const struct hook_set *set = entry->set;
        for (size_t i = 0; (rewriting->sets & bit_of(entry)) && i < set->count; i++) {
            if (matches(&set->hooks[i], method, access)) {
                rewriting->found[entry - entries] |= UINT64_C(1) << i;
                *advice_class = set->advice->files->name;
                return &set->hooks[i];
            }
        }
    }
    return NULL;
}

static void on_refused_method(const struct method_name *method, const char *reason)
{
    fail_class(method->class_name, reason);
}

/* A class that lacks a method stays as it is. Why is said once it has been linked. */
static bool add_advice(const struct class_source *source, struct cursor bytes,
                       struct jp_buffer *out)
{
    static const struct adviser adviser = {choose, on_refused_method};
    const struct cursor name = cursor_of_text(source->name ? source->name : "");
    if (!may_be_hooked(name))
        return false;
    struct rewriting class = {.sets = sets_in(name, is_usable)};
    if (!class.sets)
        return false;
    rewriting = &class;
    const int result = advise_class(&adviser, bytes.at, bytes.left, out);
    rewriting = NULL;
    if (result < 0)
        fail_class(name, "it is malformed, or memory ran out");

    const char *lasting_name = NULL;
    FOR_EACH_ENTRY (entry) {
        if (!(class.sets & bit_of(entry)))
            continue;
        const uint64_t named = hooks_in(entry->set, name);
        if (!is_usable(entry) || missing_method(entry->set, named, class.found[entry - entries]))
            return false;
        lasting_name = entry->set->hooks[__builtin_ctzll(named)].class_name;
    }
    return result > 0 && (source->is_loaded ||
                          advised_loads_add(source->jni, source->loader, lasting_name, class.sets));
}

/* Looking at a linked class. */

/* A bit for each hook that matches a method of the class. */
static uint64_t matching_hooks(const struct hook_set *set, jclass class, struct cursor class_name)
{
    uint64_t found = 0;
    jint count = 0;
    jmethodID *methods = NULL;
    (*env)->GetClassMethods(env, class, &count, &methods);
    for (jint i = 0; i < count; i++) {
        char *name = NULL;
        char *descriptor = NULL;
        jint access = 0;
        if (!(*env)->GetMethodModifiers(env, methods[i], &access) &&
            !(*env)->GetMethodName(env, methods[i], &name, &descriptor, NULL)) {
            const struct method_name method = {class_name, cursor_of_text(name),
                                               cursor_of_text(descriptor)};
            for (size_t hook = 0; hook < set->count; hook++)
                found |= (uint64_t)matches(&set->hooks[hook], &method, (uint32_t)access) << hook;
        }
        jvm_free(name);
        jvm_free(descriptor);
    }
    jvm_free(methods);
    return found;
}

/* Tells whether the class is to get the set's hooks. */
static bool meet(JNIEnv *jni, struct entry *entry, jclass class, struct cursor name)
{
    const struct hook_set *set = entry->set;
    const uint64_t found = matching_hooks(set, class, name);
    jboolean is_interface = false;
    if (!found && !(*env)->IsInterface(env, class, &is_interface) && is_interface)
        return false; /* Another version has given the name to something else. */
    const char *missing = missing_method(set, hooks_in(set, name), found);
    if (missing) {
        char text[MAX_TEXT / 2];
        (void)snprintf(text, sizeof(text), "%.*s has no suitable method %s", (int)name.left,
                       (const char *)name.at, missing);
        fail_for_version(entry, text);
    } else if (java_class_define(jni, &member_class) && java_class_define(jni, set->advice)) {
        entry->was_met = true;
    } else {
        fail(entry, "the JVM refused the agent's classes; another copy may have defined them");
    }
    return is_active(entry);
}

static bool is_in_package_of(struct cursor name, const char *other)
{
    int depth = 0;
    for (size_t i = 0; i < name.left && other[i] && name.at[i] == (uint8_t)other[i]; i++)
        if (other[i] == '/' && (++depth == PACKAGE_DEPTH || !other[i + 1]))
            return true;
    return false;
}

static bool is_near_hooks(struct cursor name)
{
    FOR_EACH_ENTRY (entry)
        for (size_t i = 0; is_usable(entry) && i < entry->set->count; i++)
            if (is_in_package_of(name, entry->set->hooks[i].class_name))
                return true;
    return false;
}

/*
 * Each retransformation stops the world for a pass over all classes and compiled methods, so advice
 * is better added at loading. The hook must also be on if there is a Java agent: when that
 * retransforms a class, the JVM starts again from the original bytes.
 */
static void see_loads(bool on)
{
    if (atomic_exchange(&sees_loads, on) != on)
        (on ? transform_hold : transform_release)();
}

/* `context` points to a bit for each entry that is to be looked at. */
static bool is_affected(JNIEnv *jni, jclass class, void *context)
{
    const uint32_t chosen = *(const uint32_t *)context;
    char *signature = NULL;
    if (jvm_class_has_status(class, JVMTI_CLASS_STATUS_PREPARED))
        (*env)->GetClassSignature(env, class, &signature, NULL);
    if (!signature)
        return false;
    const struct cursor name = class_name_in(signature);
    if (!sees_loads && is_in_package_of(name, JAVA_AGENT_PACKAGE))
        see_loads(true);
    bool affected = false;
    FOR_EACH_ENTRY (entry)
        if ((chosen & bit_of(entry)) && hooks_in(entry->set, name))
            affected |= is_usable(entry) ? meet(jni, entry, class, name) : entry->was_met;
    jvm_free(signature);
    return affected;
}

static void retransform_stale_sets(JNIEnv *jni)
{
    uint32_t stale = 0;
    FOR_EACH_ENTRY (entry)
        stale |= (uint32_t)atomic_exchange(&entry->is_stale, false) << (entry - entries);
    if (stale)
        transform_loaded_classes(jni, is_affected, &stale, on_refused_class);
}

/*
 * A class that has just been linked is dealt with on a thread of our own, while the thread that
 * linked it waits. That one may have little stack left, may be inside another agent's transformer,
 * and holds the class's lock. If this leads to a deadlock with another agent, the wait times out.
 */

struct job {
    jclass class;     /* A global reference. */
    uint32_t entries; /* Those that the class concerns, */
    uint32_t advised; /* and those whose advice it got as it was loaded. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int users;
};

static void leave_for_tick(uint32_t chosen)
{
    FOR_EACH_ENTRY (entry)
        if (chosen & bit_of(entry))
            entry->is_stale = true;
}

/* Called with the mutex held. `jni` may be NULL, which at worst leaks the reference. */
static void leave_job(JNIEnv *jni, struct job *job)
{
    const bool is_last = --job->users == 0;
    pthread_cond_signal(&job->changed);
    pthread_mutex_unlock(&job->mutex);
    if (!is_last)
        return;
    if (jni)
        (*jni)->DeleteGlobalRef(jni, job->class);
    pthread_cond_destroy(&job->changed);
    free(job);
}

/* If so, the class may have run without its advice defined, and the JVM remembers that error. */
static bool was_given_up(struct job *job)
{
    pthread_mutex_lock(&job->mutex);
    const bool is_alone = job->users == 1;
    pthread_mutex_unlock(&job->mutex);
    return is_alone;
}

static void run_job(void *argument)
{
    struct job *job = argument;
    JNIEnv *jni = jvm_join(THREAD_NAME);
    if (jni) {
        const bool affected = is_affected(jni, job->class, &job->entries);
        uint32_t active = 0;
        FOR_EACH_ENTRY (entry)
            active |= is_active(entry) ? bit_of(entry) : 0;
        if (job->advised ? job->advised != (job->entries & active) || was_given_up(job) : affected)
            transform_class(job->class, on_refused_class);
    } else {
        leave_for_tick(job->entries);
    }
    pthread_mutex_lock(&job->mutex);
    leave_job(jni, job);
    if (jni)
        (*jvm_vm())->DetachCurrentThread(jvm_vm());
}

static void hook_linked_class(JNIEnv *jni, jclass class, uint32_t chosen, uint32_t advised)
{
    struct job *job = malloc(sizeof(*job));
    if (!job) {
        leave_for_tick(chosen);
        return;
    }
    *job = (struct job){(*jni)->NewGlobalRef(jni, class), chosen, advised,
                        PTHREAD_MUTEX_INITIALIZER, .users = 2};
    wait_init(&job->changed);
    pthread_mutex_lock(&job->mutex);
    pthread_t thread;
    if (job->class && cost_start_thread(THREAD_NAME, run_job, job, &thread) == 0) {
        pthread_detach(thread);
    } else {
        job->users--;
        leave_for_tick(chosen);
    }
    const int64_t deadline = jp_monotonic_nanos() + MAX_WAIT_MS * JP_NANOS_PER_MILLI;
    while (job->users > 1 && wait_until(&job->changed, &job->mutex, deadline))
        continue;
    const bool is_late = job->users > 1;
    leave_job(jni, job);
    if (is_late)
        status_warn("hooking a framework's class took over %d ms; its first requests may be missed",
                    MAX_WAIT_MS);
}

static void JNICALL on_class_prepare(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass class)
{
    char *signature = NULL;
    (*jvmti)->GetClassSignature(jvmti, class, &signature, NULL);
    const struct cursor name = class_name_in(signature);
    if (!sees_loads && (is_near_hooks(name) || is_in_package_of(name, JAVA_AGENT_PACKAGE)))
        see_loads(true);
    if (may_be_hooked(name)) {
        const uint32_t advised = advised_loads_take(jni, class, name);
        const uint32_t chosen = sets_in(name, is_usable) | advised;
        if (chosen != advised || advised != sets_in(name, is_active))
            hook_linked_class(jni, class, chosen, advised);
    }
    jvm_free(signature);
}

/* The life cycle. */

static bool any_is_wanted(const struct options *options)
{
    FOR_EACH_ENTRY (entry)
        if (options && entry->set->is_wanted(options))
            return true;
    return false;
}

/* Taken later, the capability makes older JDKs discard all compiled code at the first hook. */
void hooks_load(const struct options *options)
{
    members_on_missing(on_missing_member);
    if (!env && any_is_wanted(options) && transform_acquire(TRANSFORMER_ADVICE, add_advice))
        env = jvm_listen_shared(NULL, &(jvmtiEventCallbacks){.ClassPrepare = on_class_prepare});
}

void hooks_apply(JNIEnv *jni, const struct options *options)
{
    hooks_load(options);
    const char *obstacle = env ? transform_obstacle() : "this JVM cannot retransform classes";
    const bool is_on = any_is_wanted(options) && !obstacle;
    if (any_is_wanted(options) && obstacle)
        status_off("integrations", "%s", obstacle);
    else
        status_on("integrations");

    FOR_EACH_ENTRY (entry) {
        const bool is_wanted = is_on && entry->set->is_wanted(options);
        if (is_wanted == entry->is_wanted)
            continue;
        if (is_wanted)
            entry->wanted_since_ns = jp_monotonic_nanos();
        entry->is_wanted = is_wanted;
        if (!entry->has_failed && (is_wanted || entry->was_met))
            entry->is_stale = true;
    }
    jvm_enable(env, JVMTI_EVENT_CLASS_PREPARE, is_on || advised_loads_exist());
    retransform_stale_sets(jni);
    if (!is_on)
        see_loads(false);
}

void hooks_tick(void)
{
    JNIEnv *jni = jvm_own_jni();
    if (jni)
        retransform_stale_sets(jni);
}

void hooks_describe(json_t *status)
{
    json_t *names = json_array();
    FOR_EACH_ENTRY (entry)
        if (is_active(entry))
            json_array_append_new(names, json_string(entry->set->name));
    json_object_set_new(status, "integrations", names);
}

bool hooks_are_active(const struct hook_set *set)
{
    FOR_EACH_ENTRY (entry)
        if (entry->set == set)
            return is_active(entry);
    return false;
}

bool hooks_have_failed(const struct hook_set *set)
{
    FOR_EACH_ENTRY (entry)
        if (entry->set == set)
            return entry->has_failed;
    return false;
}

int64_t hooks_wanted_since_ns(bool (*is_wanted)(const struct options *options))
{
    FOR_EACH_ENTRY (entry)
        if (entry->set->is_wanted == is_wanted)
            return entry->wanted_since_ns;
    return 0;
}

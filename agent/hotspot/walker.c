/* Checks the JVM's tables, and chooses the walker. */
#include "hotspot/walker.h"

#include "hotspot/agct.h"
#include "hotspot/code_cache.h"
#include "hotspot/heap.h"
#include "hotspot/java_thread.h"
#include "hotspot/layout.h"
#include "hotspot/method_names.h"
#include "hotspot/methods.h"
#include "hotspot/stub_names.h"
#include "jvm/jvm.h"
#include "jvm/vm_structs.h"
#include "support/status.h"

#include <stdio.h>

/* Later, a jmethodID no longer points to the address of its Method. */
#define LAST_RELEASE_WITH_METHOD_POINTERS 25

/* Without this flag, compiled code knows its methods and lines at safepoints only. */
static void choose_positions(bool exact)
{
    bool is_default = false;
    bool *flag = vm_flag("DebugNonSafepoints", &is_default);
    if (flag && is_default && exact)
        *flag = true;
    if (flag && *flag) {
        if (!exact)
            status_warn("exact_positions=off has no effect, because DebugNonSafepoints is set");
        return;
    }
    const char *cause = !flag        ? "this JVM does not show its flags"
                        : is_default ? "exact_positions is off"
                                     : "the JVM was started with -XX:-DebugNonSafepoints";
    status_off("exactPositions",
               "%s, so inlined code may be charged to the method or line next to it", cause);
}

void walker_load(bool exact_positions)
{
    choose_positions(exact_positions);
    stub_names_load();
}

static bool can_read_safely(void)
{
    return memory_word((uintptr_t)&vm) == *(const uintptr_t *)&vm;
}

static bool names_check_out(JNIEnv *jni)
{
    jclass object = jvm_boot_class(jni, "java/lang/Object");
    /* After an attach the collector may be moving the class, so a call into the JVM waits it out.
     */
    bool found = false;
    for (int tries = 0; object && !found && tries < 3; tries++)
        found = !(*jni)->GetSuperclass(jni, object) && heap_klass_of(object, "java/lang/Object");
    if (!found || vm.release > LAST_RELEASE_WITH_METHOD_POINTERS)
        return found;

    jmethodID id = (*jni)->GetMethodID(jni, object, "hashCode", "()I");
    struct method_view method;
    method_ids_become_keys = !jvm_clear_exception(jni) &&
                             method_view(memory_word((uintptr_t)id), &method) &&
                             method_is(method.key, "java/lang/Object", "hashCode");
    return method_ids_become_keys;
}

static const char *lacking(const char *entry)
{
    static char text[160];
    (void)snprintf(text, sizeof(text), "this JVM's tables lack %s", entry);
    return text;
}

/* NULL if they check out, or else the reason. */
static const char *check_tables(JNIEnv *jni)
{
    const char *entry = layout_resolve(LAYOUT_METHODS);
    if (entry)
        return lacking(entry);
    /* -Xcheck:jni would warn of the guard, on the application's standard output. */
    if (!jvm_flag_is_on("CheckJNICalls"))
        memory_guard_install();
    if (!can_read_safely())
        return "the agent can neither handle SIGSEGV here nor call process_vm_readv";
    if (!names_check_out(jni))
        return "this JVM's methods are not as its tables say";
    if ((entry = layout_resolve(LAYOUT_FRAMES)))
        return lacking(entry);
    heap_init();
    if (!java_thread_init(jni))
        return "this JVM's threads are not as its tables say";
    return code_cache_init() ? NULL : "this JVM's code cache is not as its tables say";
}

/* NULL if nothing stands in the way of the tables. */
static const char *obstacle_to_tables(JNIEnv *jni, enum walker_kind wanted)
{
    static bool checked;
    static const char *flaw;
    if (jvm_version() > LAYOUT_LAST_RELEASE && wanted != WALKER_VM)
        return "this release of the JDK is newer than the agent; walker=vm tries it all the same";
    if (!checked)
        flaw = check_tables(jni);
    checked = true;
    return flaw;
}

void walker_start(JNIEnv *jni, enum walker_kind wanted, bool samples_running)
{
    const char *obstacle = obstacle_to_tables(jni, wanted);
    walker.uses_tables = !obstacle && wanted != WALKER_AGCT;
    status_on("vmWalker");
    status_on("javaFrames");
    if (walker.uses_tables || !samples_running)
        agct_stop();
    else if (!agct_start(jni))
        status_off("javaFrames", "this JVM does not offer AsyncGetCallTrace, so samples of running "
                                 "threads have no Java frames");
    else if (!code_cache.call_stub_end)
        status_off("javaFrames", "AsyncGetCallTrace is not safe without the JVM's tables after an "
                                 "attach, so samples in Java code have no Java frames");
    if (!obstacle || wanted == WALKER_AGCT)
        return;
    status_off("vmWalker", "%s, so stacks come from AsyncGetCallTrace and JVMTI", obstacle);
    if (wanted == WALKER_VM)
        status_warn("walker=vm does not work here (%s); using agct", obstacle);
}

static bool reads_jvm_memory(void)
{
    return walker.uses_tables || method_ids_become_keys;
}

void walker_report_guard(void)
{
    if (!reads_jvm_memory())
        return;
    if (memory_guard_check(false))
        status_on("faultGuard");
    else
        status_off(
            "faultGuard", "%s, %s",
            jvm_flag_is_on("CheckJNICalls") ? "-Xcheck:jni is on"
                                            : "another library handles SIGSEGV first",
            can_read_safely()
                ? "so reading the JVM's memory takes system calls, and each sample costs more"
                : "and process_vm_readv is refused, so samples have no Java frames");
}

void walker_tick(void)
{
    if (!reads_jvm_memory())
        return;
    memory_guard_check(false);
    method_names_copy_seen();
}

void walker_abandon(void)
{
    async_get_call_trace = NULL;
    walker.uses_tables = false;
}

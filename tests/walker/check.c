/*
 * Usage: -agentpath:libwalker_check.so=CHECK,AMOUNT
 * Runs the check beside any program until it has done that amount, and then prints its counts and
 * "checked.".
 */
#include "check.h"

#include "arch/memory.h"
#include "hotspot/method_names.h"
#include "hotspot/stack_chunks.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NAME_BYTES (16 << 20)
#define PAUSE_MICROS 100

static const struct check *check;
static uint64_t amount;
static _Atomic bool busy;

static void on_signal(int signo, siginfo_t *info, void *context)
{
    const int interrupted_errno = errno;
    struct thread *thread = thread_current();
    if (thread && thread->jni && walker_has_room(thread, context) &&
        !atomic_exchange(&busy, true)) {
        check->interrupt(thread, context);
        busy = false;
    }
    errno = interrupted_errno;
}

/* Sleepers are signalled too, but seldom, so that most samples find code that runs. */
static void interrupt(struct thread *thread, uint64_t round)
{
    static int64_t last_cpu[THREADS_MAX];
    const int64_t cpu = jp_clock_nanos(thread_cpu_clock(thread->tid));
    if (cpu - last_cpu[thread_slot(thread)] < 1000 * PAUSE_MICROS && round % 512 != 0)
        return;
    last_cpu[thread_slot(thread)] = cpu;
    syscall(SYS_tgkill, getpid(), thread->tid, SIGPROF);
}

static void *run(void *unused)
{
    JNIEnv *jni = jvm_join("jvmpulse-check");
    for (uint64_t round = 1; check->progress() < amount; round++) {
        for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
            struct thread *thread = &thread_registry.slots[i];
            if (!thread->jni || thread->jni == jni)
                continue;
            if (check->visit)
                check->visit(jni, thread);
            if (check->interrupt)
                interrupt(thread, round);
        }
        if (!check->visit || round % 64 == 0) {
            walker_tick();
            stack_chunks_prepare();
        }
        usleep(PAUSE_MICROS);
    }
    while (atomic_exchange(&busy, true))
        usleep(PAUSE_MICROS);
    check->report(jni);
    printf("checked.\n");
    fflush(stdout);
    (*jvm_vm())->DetachCurrentThread(jvm_vm());
    return NULL;
}

static void JNICALL on_vm_init(jvmtiEnv *env, JNIEnv *jni, jthread thread)
{
    jvm_prepare_joining(jni);
    threads_adopt(jni);
    threads_start(jni);
    walker_start(jni, WALKER_VM, true);
    method_names_reset(NAME_BYTES);
    if (!walker.uses_tables)
        abort();
    if (check->start)
        check->start(jni);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
    pthread_t runner;
    pthread_create(&runner, NULL, run, NULL);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    static const struct check *const checks[] = {&agct_check, &jvmti_check, &virtual_check,
                                                 &corruption_check};
    if (!options)
        return JNI_ERR;
    const size_t length = strcspn(options, ",");
    for (size_t i = 0; options[length] && i < JP_COUNT(checks); i++)
        if (strlen(checks[i]->name) == length && strncmp(options, checks[i]->name, length) == 0)
            check = checks[i];
    if (!check || jvm_init(vm, false) != 0)
        return JNI_ERR;
    amount = strtoull(options + length + 1, NULL, 10);
    threads_load();
    walker_load(true);
    jvmtiEnv *env = jvm_listen_shared(NULL, &(jvmtiEventCallbacks){.VMInit = on_vm_init});
    return jvm_enable(env, JVMTI_EVENT_VM_INIT, true) ? JNI_OK : JNI_ERR;
}

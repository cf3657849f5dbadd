/*
 * The handler only wakes a thread, which has the last window sent and raises the signal again. That
 * thread never enters the JVM, so a JVM that hangs still dies within flush_timeout.
 */
#include "jvm/exit_hooks.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "stacks/native/native.h"
#include "support/cost.h"
#include "support/status.h"

#include <stdlib.h>
#include <unistd.h>

#define FRAMES_TO_EXIT_CALLER 8

static const struct exit_listener *_Atomic listener;

void exit_hooks_reraise_signal(void)
{
    const int signo = exit_signals.fatal;
    if (!signo)
        return;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signo);
    exit_raise(signo);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

/*
 * The JVM itself calls exit() either after VMDeath or, before JDK 17, when it gives up: on a crash,
 * or for -XX:+ExitOnOutOfMemoryError. It is then in no state to serve the profilers.
 */
static bool jvm_called_exit(void)
{
    ucontext_t context;
    getcontext(&context);
    struct registers at = registers_of(&context);
    if (!native_contains(at.pc))
        native_refresh();
    const struct stack_bounds bounds = native_stack_bounds(at.sp);
    const void *agent = library_of((void *)exit_on_signal);
    const void *libc = library_of((void *)getcontext);
    for (int i = 0; i < FRAMES_TO_EXIT_CALLER && native_step(&at, bounds) == NATIVE_STEPPED; i++) {
        const void *library = library_of((void *)at.pc);
        if (library != agent && library != libc)
            return library == jvm_library();
    }
    return false;
}

static void on_exit_call(void)
{
    if (getpid() != exit_signals.pid)
        return;
    if (!jvm_called_exit())
        listener->finish();
    exit_hooks_reraise_signal();
}

static void await_signals(void *unused)
{
    while (!exit_signals.fatal)
        if (sem_wait(&exit_signals.arrived) == 0 && !exit_signals.fatal)
            listener->hurry();
    listener->finish();
    exit_hooks_reraise_signal();
}

static bool is_unhandled(int signo)
{
    struct sigaction current;
    return sigaction(signo, NULL, &current) == 0 && current.sa_handler == SIG_DFL;
}

static void catch_unhandled_signals(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    bool has_thread = false;
    for (size_t i = 0; i < JP_COUNT(signals); i++) {
        if (!is_unhandled(signals[i]))
            continue;
        pthread_t thread;
        if (!has_thread && cost_start_thread("jvmpulse-exit", await_signals, NULL, &thread) != 0) {
            status_off("lastWindow", "no thread could be started to send it when a signal ends the "
                                     "process");
            return;
        }
        has_thread = true;
        const struct sigaction action = {.sa_handler = exit_on_signal,
                                         .sa_flags = SA_RESTART | SA_ONSTACK};
        sigaction(signals[i], &action, NULL);
    }
}

void exit_hooks_install(const struct exit_listener *new_listener)
{
    exit_signals.pid = getpid();
    sem_init(&exit_signals.arrived, 0, 0);
    listener = new_listener;
    (void)atexit(on_exit_call);
    (void)at_quick_exit(on_exit_call);
    /* The first process of a container survives the signals that it does not handle. */
    if (exit_signals.pid != 1)
        catch_unhandled_signals();
}

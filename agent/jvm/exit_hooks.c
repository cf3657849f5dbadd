/*
 * The handler only wakes a thread, which has the last window sent and raises the signal again. That
 * thread never enters the JVM, so a JVM that hangs still dies within flush_timeout.
 */
#include "jvm/exit_hooks.h"

#include "jvmpulse/util.h"
#include "support/cost.h"
#include "support/status.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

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

static void on_exit_call(void)
{
    if (getpid() != exit_signals.pid)
        return;
    listener->finish();
    exit_hooks_reraise_signal();
}

static void on_exit_with_code(int exit_code, void *unused)
{
    on_exit_call();
    if (getpid() == exit_signals.pid)
        listener->learn_exit_code(exit_code);
}

static void await_signals(void *unused)
{
    while (!exit_signals.fatal) {
        if (sem_wait(&exit_signals.arrived) != 0)
            continue;
        listener->serve();
        if (atomic_exchange(&exit_signals.is_undecided, false) && !exit_signals.fatal)
            listener->hurry();
    }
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
    const struct sigaction action = {.sa_handler = exit_on_signal,
                                     .sa_flags = SA_RESTART | SA_ONSTACK};
    for (size_t i = 0; i < JP_COUNT(signals); i++)
        if (is_unhandled(signals[i]))
            sigaction(signals[i], &action, NULL);
}

void exit_hooks_watch_exit(void)
{
    (void)on_exit(on_exit_with_code, NULL);
}

void exit_hooks_install(const struct exit_listener *new_listener)
{
    exit_signals.pid = getpid();
    sem_init(&exit_signals.arrived, 0, 0);
    listener = new_listener;
    (void)at_quick_exit(on_exit_call);
    pthread_t thread;
    if (cost_start_thread("jvmpulse-exit", await_signals, NULL, &thread) != 0) {
        status_off("lastWindow", "no thread could be started to send it when a signal, a crash or "
                                 "an OutOfMemoryError ends the process");
        return;
    }
    exit_signals.has_thread = true;
    /* The first process of a container survives the signals that it does not handle. */
    if (exit_signals.pid != 1)
        catch_unhandled_signals();
}

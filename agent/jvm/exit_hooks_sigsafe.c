#include "jvm/exit_hooks.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

struct exit_signals exit_signals;

void exit_raise(int signo)
{
    sigaction(signo, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    (void)raise(signo);
}

void exit_hooks_ask_for_service(void)
{
    sem_post(&exit_signals.arrived);
}

void exit_on_signal(int signo)
{
    const int interrupted_errno = errno;
    /* A later handler may call the one that it replaced. It has then taken over the decision. */
    struct sigaction current;
    const bool decides =
        sigaction(signo, NULL, &current) == 0 && current.sa_handler == exit_on_signal;
    if (getpid() == exit_signals.pid) {
        int none = 0;
        if (decides)
            atomic_compare_exchange_strong(&exit_signals.fatal, &none, signo);
        else
            exit_signals.is_undecided = true;
        sem_post(&exit_signals.arrived);
    } else if (decides) {
        exit_raise(signo);
    }
    errno = interrupted_errno;
}

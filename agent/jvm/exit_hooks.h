/* The ways in which a process ends with no VMDeath, and still lets code run. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/types.h>

struct exit_listener {
    /* The process is ending. May be called more than once, also at once, and must return in time.
     */
    void (*finish)(void);
    /* The process got a signal, and another's handler decides whether it ends. */
    void (*hurry)(void);
};

/*
 * Once the JVM runs: watches for exit() in native code, and for those of SIGHUP, SIGINT and SIGTERM
 * that have no handler, as under -Xrs. The process then dies of the same signal after finish().
 */
void exit_hooks_install(const struct exit_listener *listener);

/* Last thing at VMDeath: dies of such a signal if one has arrived, as it would have by now. */
void exit_hooks_reraise_signal(void);

/* exit_hooks_sigsafe.c */

struct exit_signals {
    pid_t pid;        /* Differs in a child that was forked and has not called exec. */
    atomic_int fatal; /* The first signal that the process is to die of, or 0. */
    sem_t arrived;
};

extern struct exit_signals exit_signals;

void exit_on_signal(int signo);

/* Gives the signal its default action, and sends it to the calling thread. */
void exit_raise(int signo);

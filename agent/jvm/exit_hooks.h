/* The ways in which a process ends with no VMDeath, and still lets code run. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct exit_listener {
    /* The process is ending. May be called more than once, also at once, and must return in time.
     */
    void (*finish)(void);
    /* After that, in exit(). */
    void (*learn_exit_code)(int exit_code);
    /* The process got a signal, and another's handler decides whether it ends. */
    void (*hurry)(void);
    /* On the exit thread, after exit_hooks_ask_for_service() and perhaps at other times. */
    void (*serve)(void);
};

/*
 * Once the JVM runs: starts the exit thread, and watches for quick_exit() and for those of SIGHUP,
 * SIGINT and SIGTERM that have no handler, as under -Xrs. The process then dies of the same signal
 * after finish().
 */
void exit_hooks_install(const struct exit_listener *listener);

/* Then also for exit(). The listener must know when the JVM itself calls that because it gives up.
 */
void exit_hooks_watch_exit(void);

/* Last thing at VMDeath: dies of such a signal if one has arrived, as it would have by now. */
void exit_hooks_reraise_signal(void);

/* exit_hooks_sigsafe.c */

struct exit_signals {
    pid_t pid;                /* Differs in a child that was forked and has not called exec. */
    atomic_int fatal;         /* The first signal that the process is to die of, or 0. */
    atomic_bool is_undecided; /* One has come for which another's handler decides. */
    bool has_thread;
    sem_t arrived;
};

extern struct exit_signals exit_signals;

void exit_on_signal(int signo);

void exit_hooks_ask_for_service(void);

/* Gives the signal its default action, and sends it to the calling thread. */
void exit_raise(int signo);

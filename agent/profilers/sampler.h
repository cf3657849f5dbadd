/*
 * Samples running threads for the CPU and wall profiles. Each profile notes on the thread what it
 * is owed, and one signal handler pays both with one walk of the stack.
 */
#pragma once

#include "jvm/threads.h"
#include "profilers/recorder.h"
#include "stacks/frame.h"

#include <signal.h>

/* As many handlers as this can run at once. */
#define SAMPLER_BUFFERS 128
#define SAMPLER_BUFFER_FRAMES (STACK_MAX_DEPTH + 1)

/* A thread's `cpu_due` until its first signal. */
#define CPU_DUE_UNDRAWN (INT64_MAX - 1)

struct sampler {
    struct recorder cpu;
    struct recorder wall;
    _Atomic int64_t cpu_period; /* 0 while CPU sampling is off. */
    _Atomic int64_t cpu_paid;   /* The weight recorded since sampling started. */
    int64_t tick;               /* How often the kernel looks at CPU timers. */
    _Atomic bool follows_ticks; /* The engine's. */
    _Atomic int64_t spacing;    /* Of the engine's chances to sample; see cpu_advance.h. */
    _Atomic int signal;         /* Changes if the application takes it; 0 if none is left. */
    struct frame *buffers;
    _Atomic bool buffer_taken[SAMPLER_BUFFERS];
};

extern struct sampler sampler;

void sampler_load(const struct options *options);

/* Installs the handler, the first time. If it cannot, says that `kind` is off. */
bool sampler_start(JNIEnv *jni, const char *kind);

/* Installs the handler for a signal, unless someone else has one there. */
bool sampler_claim_signal(int signo);
bool sampler_has_signal(int signo);
/* Moves to another signal if the application has taken ours. Timers must then be made anew. */
void sampler_keep_signal(void);

/*
 * A timer on the thread's CPU clock that raises the sampler's signal. It fires only while the
 * thread runs, and so wakes no sleeper. Returns its id or negative errno.
 */
int sampler_timer_create(pid_t tid);
/* Signal-safe. With TIMER_ABSTIME, `first` is a reading of that clock. `period` may be 0. */
void sampler_timer_set(int timer, int flags, int64_t first, int64_t period);
void sampler_timer_delete(int timer);

/* Signal-safe. A time within one CPU period. */
int64_t sampler_draw_phase(void);
/* Signal-safe. If `cpu_due` is undrawn, puts it somewhere in the period after `origin`. */
void sampler_draw_due(struct thread *thread, int64_t origin);

/*
 * Signal-safe. Takes the whole periods that are due by `cpu_now`, up to `most` nanoseconds, and
 * with them a part of `cpu_carried`.
 */
int64_t sampler_take_cpu(struct thread *thread, int64_t cpu_now, int64_t most);

void sampler_on_signal(int signo, siginfo_t *info, void *context);

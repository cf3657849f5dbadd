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

struct sampler {
    struct recorder cpu;
    struct recorder wall;
    _Atomic int64_t cpu_period; /* 0 while CPU sampling is off. */
    int signal;
    struct frame *buffers;
    _Atomic bool buffer_taken[SAMPLER_BUFFERS];
};

extern struct sampler sampler;

void sampler_load(const struct options *options);

/* Installs the handler, the first time. If it cannot, says that `kind` is off. */
bool sampler_start(JNIEnv *jni, const char *kind);

/*
 * A timer on the thread's CPU clock that raises the sampler's signal. It fires only while the
 * thread runs, and so wakes no sleeper. Returns its id or negative errno.
 */
int sampler_timer_create(pid_t tid);
/* `first` is a reading of that clock if `flags` is TIMER_ABSTIME. A `period` of 0 fires once. */
void sampler_timer_set(int timer, int flags, int64_t first, int64_t period);
void sampler_timer_delete(int timer);

/* Signal-safe. Takes the whole periods that have fallen due by `cpu_now`, and counts them. */
int64_t sampler_take_periods(struct thread *thread, int64_t cpu_now, int64_t period);

void sampler_on_signal(int signo, siginfo_t *info, void *context);

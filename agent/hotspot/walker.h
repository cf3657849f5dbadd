/* Walks stacks: through HotSpot's tables where they check out, and else as the JVM offers. */
#pragma once

#include "arch/arch.h"
#include "jvm/threads.h"
#include "settings/options.h"
#include "stacks/frame.h"

#include <ucontext.h>

/* In Agent_OnLoad or at attach. */
void walker_load(bool exact_positions);

/*
 * Once the JVM runs, and when the settings change. Says in the status what this JVM cannot give.
 * Without `samples_running`, no signal will ask for a walk.
 */
void walker_start(JNIEnv *jni, enum walker_kind wanted, bool samples_running);

/* Says in the status whether reads have the fault guard now, and what it means if not. */
void walker_report_guard(void);

/* About once a second, on the thread that names frames. */
void walker_tick(void);

/* The JVM is ending and announces no more thread ends, so nothing of it may be read any longer. */
void walker_abandon(void);

extern struct walker {
    _Atomic bool uses_tables;
    /* Since the start. A broken walk has kept its inner frames, under a marker. */
    _Atomic uint64_t walks;
    _Atomic uint64_t broken_walks;
} walker;

/* The rest is signal-safe. */

/* Whether the stack has room for walker_walk(). */
bool walker_has_room(const struct thread *thread, const ucontext_t *context);

/*
 * Appends the frames of the calling thread, which a signal has interrupted, to `stack` until it has
 * `capacity`. What cannot be walked becomes a marker, so there is always at least one.
 */
void walker_walk(struct thread *thread, const ucontext_t *context, struct stack *stack,
                 uint32_t capacity);

/*
 * The same for another thread, which stands still in a handler or in native code. `its_jni` may be
 * NULL. Call memory_guard_check() first.
 */
void walker_walk_stopped(JNIEnv *its_jni, const ucontext_t *context, struct stack *stack,
                         uint32_t capacity);

/*
 * The same for the calling thread outside a handler, from `at`, a frame that stands at a call.
 * Accepts NULL for `thread`. Returns false, with no frame, on a stack that is small or not the
 * thread's own. The caller blocks all signals but the faults.
 */
bool walker_walk_call(struct thread *thread, struct registers at, struct stack *stack,
                      uint32_t capacity);

/*
 * The same for the Java frames of a thread that is outside Java code, if `uses_tables`. `is_own`
 * tells that it is the calling thread. Call memory_guard_check() first. Returns false if a marker
 * stands for outer frames.
 */
bool walker_walk_anchor(JNIEnv *its_jni, bool is_own, struct stack *stack, uint32_t capacity);

/*
 * A running thread's wall time waits for its next sample, so each sample stands for the time before
 * it. A thread that ends, or sleeps for long, leaves time that no sample of its own will come for,
 * and the first sample of a thread has less than its share before it. The one makes up for the
 * other: such *orphaned* time goes to the next first sample of a thread with the same labels.
 * Threads that come and go then get the profile that one thread of a pool would.
 */
#pragma once

#include "jvm/threads.h"
#include "sampling/labels.h"

#define ORPHAN_GROUPS 64
/* A sample is a first one if its thread has had none for this long. */
#define ORPHAN_AFTER_NS INT64_C(1000000000)

extern struct orphan_group {
    _Atomic uint64_t key; /* 0 while the group is free. */
    _Atomic int64_t nanos;
} orphan_groups[ORPHAN_GROUPS];

/* Records running time for which there is no stack. */
void wall_record_unsampled(const struct label_set *labels, int64_t nanos);

/* For the wall thread. Time that finds no room is recorded as [unsampled]. */
void wall_orphans_leave(const struct label_set *labels, int64_t nanos);

/* Likewise. Records as [unsampled] what nobody has taken for a minute, or all of it. */
void wall_orphans_expire(bool all);

/* Signal-safe. Call for each sample of a Java thread: returns the time that it takes over. */
int64_t wall_orphans_adopt(struct thread *thread, const struct label_set *labels);

/* Signal-safe. Never 0. */
uint64_t wall_orphans_key(const struct label_set *labels);

/* The process to attach to, as /proc shows it. A function that returns false has said why. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct target {
    pid_t pid;
    pid_t own_pid; /* In its own pid namespace. */
    uid_t uid;
    gid_t gid;
    int proc; /* Its folder in /proc, which never comes to mean another process. */
    bool has_agent;
    /* Whether SIGQUIT would wake its attach listener, where it would end another process. */
    bool takes_sigquit;
};

/* Succeeds for a HotSpot JVM that has started and allows attaching. Waits for one that is starting.
 */
bool target_open(pid_t pid, struct target *target);

/*
 * Takes on its user and group for good, and makes its root the working folder: from here on,
 * relative paths name its files, with no more rights than it has.
 */
bool target_enter(const struct target *target);

/* Returns 0 or negative errno. Signal 0 tells whether it still exists. */
int target_signal(const struct target *target, int signo);

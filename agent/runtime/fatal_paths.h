/*
 * Stops a thread on its way through one of the JVM's fatal paths, and has the exit thread report
 * it.
 *
 * HotSpot has no event for these. But it announces each on its output, and ends by calling the C
 * library, so the agent redirects libjvm's imports of write(), exit(), _exit() and abort(). By the
 * time that a thread is stopped, the heap dump and the hs_err file have been written.
 *
 * That thread may hold any lock, malloc's included, and may keep the JVM from every safepoint. So
 * it only fills in a `struct failure` and sleeps, for flush_timeout at most.
 */
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <ucontext.h>

#define NOTICE_SIZE 2048

enum notice_kind {
    NOTICE_NONE,
    NOTICE_ERROR_ENDS_JVM,   /* -XX:+ExitOnOutOfMemoryError or -XX:+CrashOnOutOfMemoryError */
    NOTICE_ERROR_RUNS_HOOK,  /* -XX:OnOutOfMemoryError */
    NOTICE_CRASH,            /* The head of an hs_err file, as is the next. */
    NOTICE_NO_NATIVE_MEMORY, /* The JVM could not get memory for itself. */
};

/* What the JVM has announced. */
struct notice {
    _Atomic enum notice_kind kind;
    _Atomic pid_t tid;
    _Atomic size_t size;
    char text[NOTICE_SIZE]; /* What that thread has written after the opening words. */
};

enum failure_step {
    FAILURE_EXIT,
    FAILURE_ABORT,
    FAILURE_SIGABRT, /* With no word from the JVM. */
    FAILURE_COMMAND, /* That of -XX:OnOutOfMemoryError or -XX:OnError is about to run. */
};

struct failure {
    enum failure_step step;
    bool is_certain; /* The process will end. */
    int exit_status;
    bool was_sent; /* The signal is from another process. */
    pid_t tid;
    int64_t deadline;
    ucontext_t context;
    struct notice notice;
};

/* Once the JVM runs. False, with a status, if the JVM's calls cannot be redirected. */
bool fatal_paths_install(void);

/* For the exit thread. The failure that waits for a report, or NULL; and the end of that report. */
const struct failure *fatal_paths_take(void);
void fatal_paths_release(void);

/* The last window has left, or never will, so no later failure is reported. */
void fatal_paths_stand_down(void);

/* fatal_paths_sigsafe.c */

/*
 * Tells whether a thread is ending the process on a fatal path. If that is another one, first waits
 * for flush_timeout, since without the agent its exit code would have been the process's by now.
 */
bool fatal_paths_yield(void);

enum failure_state {
    FAILURE_FREE,
    FAILURE_FILLING,
    FAILURE_WAITING,
};

extern struct fatal_paths {
    pid_t pid;
    bool error_ends_jvm;
    _Atomic bool is_on;
    _Atomic pid_t ending_tid;
    _Atomic enum failure_state state;
    _Atomic uint32_t reports;
    struct failure failure;
} fatal_paths;

ssize_t fatal_on_write(int fd, const void *bytes, size_t size);
void fatal_on_exit(int status);
void fatal_on_immediate_exit(int status);
void fatal_on_abort(void);
void fatal_on_signal(int signo, siginfo_t *info, void *context);

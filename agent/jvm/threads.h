/*
 * The process's threads, Java or not, in slots that are never unmapped. A slot lasts as long as
 * the kernel's thread, which may join and leave the JVM any number of times.
 */
#pragma once

#include <jvmti.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define THREADS_MAX 32768
#define THREAD_NAME_SIZE 256
#define THREAD_LABEL_WORDS 64
#define THREAD_UNKNOWN "[unknown]"
#define THREADS_INDEX_SIZE 65536
#define THREADS_INDEX_REACH 64

struct thread {
    _Atomic pid_t tid;       /* 0 while the slot is free. */
    _Atomic uint32_t serial; /* Changes when the slot gets a new thread. */
    JNIEnv *_Atomic jni;     /* NULL unless it is a Java thread now. */
    _Atomic(jthread) java;   /* Reach it with thread_borrow(). */
    _Atomic int64_t java_id; /* Thread.tid, while `jni` is set. */

    /*
     * Kept by sampling/thread_labels.h, which says how. The version lies beside the fields above,
     * because a wall round reads them together for every thread.
     */
    _Atomic uint32_t labels_version;
    _Atomic uint64_t labels[THREAD_LABEL_WORDS];
    size_t name_label_bytes; /* The labels of its context follow this many bytes from its name. */

    _Atomic uint32_t name_version; /* Odd while the name is being written. */
    _Atomic char name[THREAD_NAME_SIZE];

    /* The registry's own. */
    int64_t cpu_on_leaving; /* Its CPU time when it left the JVM, or 0. */
    uint8_t name_reads_left;
};

/* Told of threads under the registry's lock, so it must not call into the JVM. */
struct thread_observer {
    /* `is_new`: the thread has started since the observer was set. */
    void (*added)(struct thread *thread, bool is_new);
    /* On the thread itself, which may or may not live on outside the JVM. */
    void (*leaves_jvm)(struct thread *thread);
    void (*removed)(struct thread *thread);
};

/* The labels that a name stands for. The registry only passes them from one hook to another. */
struct name_labels {
    uint64_t words[THREAD_LABEL_WORDS];
};

/* For the code that derives labels from names. */
struct thread_name_hooks {
    /* May shorten a name in its own way. Otherwise it returns false, and the name is cut to fit. */
    bool (*fit)(const char *name, char fitted[THREAD_NAME_SIZE]);
    /* While a Java thread still has its former name, with no lock held. */
    void (*before_rename)(JNIEnv *jni, struct thread *thread, const char *name);
    /* With no lock held: it takes microseconds, and some programs rename for each request. */
    void (*derive)(const char *name, struct name_labels *labels);
    /* Under the registry's lock. `is_new`: the slot has just passed to this thread. */
    void (*named)(struct thread *thread, const struct name_labels *labels, bool is_new);
};

/* threads.c: the slots. */

struct thread_registry {
    struct thread *slots;
    struct thread_name_hooks name_hooks;
    _Atomic uint32_t slots_used;
    /* Slot numbers plus one, within THREADS_INDEX_REACH places after the thread's id. */
    _Atomic uint16_t index[THREADS_INDEX_SIZE];
};

extern struct thread_registry thread_registry;

/* Returns 0 or -ENOMEM. */
int threads_init(void);

/* Call before any thread is added. */
void threads_hook_names(const struct thread_name_hooks *hooks);

/* Copies a name into the room that a thread has for it. */
void thread_name_fit(const char *name, char fitted[THREAD_NAME_SIZE]);

/* Finds or makes the thread's slot. NULL if there is no room, which is counted. */
struct thread *threads_add(pid_t tid);
void threads_leave_jvm(struct thread *thread);
/* Sets what that calls first, on the thread itself and with no lock held. */
void threads_on_leaving(void (*function)(const struct thread *thread));
/* `name_version` was read before `name` was. False if a name has been set since, perhaps a newer.
 */
bool threads_rename_if_unchanged(struct thread *thread, uint32_t name_version, const char *name);

/* Adds the threads that no JVM event announces, and frees the slots of those that have ended. */
void threads_scan(void);
/* Sets what each scan calls last, with no lock held. */
void threads_after_scan(void (*function)(void));

/* Calls `visit` for each thread, under the registry's lock. */
void threads_visit(void (*visit)(struct thread *thread, void *argument), void *argument);

/* Tells the former observer that all threads are removed, and this one (or none) of them all. */
void threads_observe(const struct thread_observer *observer);

/* The letter in its `stat` file, or NUL. 'R' is on a CPU or waiting for one. */
char thread_kernel_state(pid_t tid);

/* java_threads.c: what the JVM says of them. */

void threads_load(void);
/* At VMInit or the first attach: enters the Java threads that no ThreadStart has announced. */
void threads_adopt(JNIEnv *jni);
/* Tells whether threads can be followed. */
bool threads_start(JNIEnv *jni);

/*
 * Checks some threads for a name that another has given them, and returns the milliseconds until
 * the next call. For one caller.
 */
int64_t threads_poll_renames(JNIEnv *jni);

/*
 * `listener` runs when the JVM gets SIGTERM, before any shutdown hook. It takes no signal handler,
 * which would displace the JVM's or the application's.
 */
void threads_on_sigterm(void (*listener)(void));

/* Lends the Thread object, or returns NULL if there is none or it is lent already. */
jthread thread_borrow(struct thread *thread);
void thread_return(JNIEnv *jni, struct thread *thread, jthread java);

/* thread_current() without its system call, for the JVM's frequent events. */
struct thread *thread_of_event(void);

/* threads_sigsafe.c: all signal-safe. */

struct thread *thread_find(pid_t tid);
struct thread *thread_current(void);
/* Accepts NULL. */
void thread_name(const struct thread *thread, char name[THREAD_NAME_SIZE]);
/* Reads the start of /proc/self/task/TID/FILE, and ends it with NUL. `file` is a short literal. */
bool thread_read_file(pid_t tid, const char *file, char *text, size_t capacity);

static inline uint32_t thread_slot(const struct thread *thread)
{
    return (uint32_t)(thread - thread_registry.slots);
}

/* The kernel's encoding of another thread's CPU clock. */
static inline clockid_t thread_cpu_clock(pid_t tid)
{
    return (clockid_t)(~(uint32_t)tid << 3 | 6);
}

/*
 * The labels that each thread bears. They are worked out when its name or its context changes, so
 * taking a sample only copies them.
 *
 * They lie in the thread's slot under a sequence lock, `labels_version`:
 *  - A writer makes it odd with a compare-and-swap, which keeps other writers out, stores the set,
 *    and makes it even again. It neither blocks nor calls the JVM in between.
 *  - A reader copies the set between two reads of the version. It may be a handler that has
 *    interrupted the writer, so it never retries: unless both reads give the same even number, it
 *    uses `thread=[unknown]`.
 *  - The version only grows, also from one thread of a slot to the next. Whoever keeps a copy reads
 *    the version first, and knows that the copy is current for as long as the version is.
 */
#pragma once

#include "jvm/threads.h"
#include "sampling/labels.h"

/* `thread`, the first label of every sample. */
extern const struct label_key thread_label;

/* A Java thread that the wall profile has found asleep. */
struct sleeper {
    JNIEnv *jni; /* The caller's. */
    struct thread *thread;
    bool jvm_is_paused; /* A call into the JVM would now wait for the pause to end. */
    bool is_stopped;    /* It sleeps only because a GC pause has stopped it. */
};

/* What the integrations know of threads. */
struct thread_labeler {
    /* Shortens a name in a way that keeps its labels. False to have it simply cut to fit. */
    bool (*fit_name)(const char *name, char fitted[THREAD_NAME_SIZE]);
    /* Adds `thread` and the other labels that a name stands for. False if it is not known. */
    bool (*label_name)(const char *name, struct label_set *labels);
    /* On the wall thread: adds the labels that say what a sleeper waits for. */
    void (*label_sleeper)(const struct sleeper *sleeper, struct label_set *labels);
};

/* Call once, before any thread is followed. */
void thread_labels_init(const struct thread_labeler *labeler);

/* Signal-safe. Accepts NULL. */
void thread_labels(const struct thread *thread, struct label_set *labels);

/*
 * Sets a label of the thread's context, such as the request that it serves, or removes it if
 * `value` is NULL. It follows the labels of the name and outlasts a rename. Not for handlers.
 */
void thread_set_label(struct thread *thread, const struct label_key *key, const char *value);
/* Likewise several in one step, so that no sample has only some of them. */
void thread_set_labels(struct thread *thread, const struct label *labels, size_t count);

/* The labels of a thread with this name and no context. */
void labels_of_thread_name(const char *name, struct label_set *labels);

/* The labels that a sleeper has besides its thread's. They may change although it does not run. */
void labels_of_sleeper(const struct sleeper *sleeper, struct label_set *labels);

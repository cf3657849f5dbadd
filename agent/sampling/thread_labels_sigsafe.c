#include "sampling/thread_labels.h"

#include <string.h>

_Static_assert(sizeof(struct label_set) == THREAD_LABEL_WORDS * sizeof(uint64_t),
               "a thread's slot holds one label set");

const struct label_key thread_label = {.name = "thread"};

/* The first word is the set's size. It is stored whole, so even a torn copy stays within bounds. */
static bool try_read(const struct thread *thread, struct label_set *labels)
{
    const uint32_t version = atomic_load_explicit(&thread->labels_version, memory_order_acquire);
    labels->size = atomic_load_explicit(&thread->labels[0], memory_order_acquire);
    for (size_t i = 0; i * sizeof(uint64_t) < labels->size; i++) {
        const uint64_t word = atomic_load_explicit(&thread->labels[1 + i], memory_order_acquire);
        memcpy(labels->bytes + i * sizeof(word), &word, sizeof(word));
    }
    return version % 2 == 0 && version == thread->labels_version;
}

void thread_labels(const struct thread *thread, struct label_set *labels)
{
    if (thread && try_read(thread, labels))
        return;
    labels->size = 0;
    label_set_add(labels, &thread_label, THREAD_UNKNOWN);
}

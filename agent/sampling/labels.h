/*
 * The labels of a sample, from the thread that bears them to the table. All of this is signal-safe,
 * except label_set_clone().
 *
 * A label set is a plain value that owns its text. Whoever keeps a sample for later copies the set,
 * so nothing is shared or reference-counted, and a finished task leaves nothing behind. The table
 * interns the sets of one window, and forgets them with it.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define LABEL_SET_BYTES 504
#define LABEL_SET_MAX_LABELS (LABEL_SET_BYTES / (sizeof(void *) + 1))
/* The value of a label that has given way. */
#define LABEL_OTHER "[other]"

/* A count that AgentStatus shows as `dropped.<name>`. */
struct label_losses {
    const char *name;
    _Atomic uint64_t count;
};

/* Declare a key once, as a static constant beside the code that sets it. Its address is its id. */
struct label_key {
    const char *name;
    /* The label describes a pool's task. A sample taken between two tasks does not get it. */
    bool ends_with_pool_task;
    /*
     * For a label with very many values. They become LABEL_OTHER long before the table has to drop
     * a stack, and each such sample is counted here.
     */
    struct label_losses *gives_way;
};

struct label {
    const struct label_key *key;
    const char *value;
};

/* Labels in the order in which they were added. It is empty if `size` is 0. */
struct label_set {
    size_t size;
    char bytes[LABEL_SET_BYTES]; /* For each label, its key's address, its value and a NUL. */
};

/* Labels for which their set had no room. */
extern struct label_losses oversized_labels;

/* Appends a label, whose key the set must not have yet. */
void label_set_add(struct label_set *set, const struct label_key *key, const char *value);
void label_set_add_all(struct label_set *set, const struct label_set *more);

/* Reads the label at `*offset`, which starts as 0, and moves on. False at the end. */
bool label_set_next(const struct label_set *set, size_t *offset, struct label *label);

/* In these and in label_set_next(), NULL is the empty set. */
size_t label_set_count(const struct label_set *set);
uint64_t label_set_hash(const struct label_set *set);
bool label_sets_equal(const struct label_set *a, const struct label_set *b);

/* The leading bytes of the struct that are in use. A copy of just these can be read as a set. */
static inline size_t label_set_footprint(const struct label_set *set)
{
    return offsetof(struct label_set, bytes) + set->size;
}

/* Such a read-only copy, for free(). NULL if the set is empty or memory has run out. */
static inline struct label_set *label_set_clone(const struct label_set *set)
{
    void *copy = set->size ? malloc(label_set_footprint(set)) : NULL;
    return copy ? memcpy(copy, set, label_set_footprint(set)) : NULL;
}

/* A quick hash for short texts. Its upper bits are the best mixed. */
uint64_t hash_bytes(const char *bytes, size_t size);

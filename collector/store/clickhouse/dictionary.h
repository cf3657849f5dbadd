/*
 * Frames and paths are named by a hash of their content, so collectors agree on ids without asking
 * each other. The table `dictionary` spells each out once for every scope and hour in which it
 * occurs.
 */
#pragma once

#include "jvmpulse/formats/record.h"
#include "stems.h"
#include "wire.h"

/* The id of a sample without frames. */
#define DICTIONARY_NO_STACK 0

/* A stored column, which says what an entry's content is. */
enum dictionary_sort {
    DICTIONARY_STACK,  /* Its frames' ids from the root. */
    DICTIONARY_FRAME,  /* Its type's letter and its name. */
    DICTIONARY_BRANCH, /* For each path in a stem: its parent's id and its last frame's. */
};

/* Remembers entries that the table is known to hold. Forgetting one only costs a repeated row. */
struct dictionary_cache;

struct dictionary_cache *dictionary_cache_create(void);
void dictionary_cache_clear(struct dictionary_cache *cache);
void dictionary_cache_add(struct dictionary_cache *cache, uint64_t key);

struct dictionary_entry {
    uint64_t key; /* For the cache. */
    size_t end;   /* Of its row. */
};

/* The rows that one batch needs and the cache lacks. Starts as zeros, with the first two set. */
struct dictionary_rows {
    struct path_counts *counts;
    struct dictionary_cache *cache;
    struct jp_buffer rows;
    struct jp_buffer entries;
};

/* Profiles of one kind and service share entries, and a query reads only those of its scopes. */
uint64_t dictionary_scope(const struct jp_record *record);

/*
 * Sets `ids[n]` and `stems[n]` for the stack that ends in node n, and adds rows for the sampled
 * stacks. Returns 0, -ENOMEM, or -E2BIG if spelling them out would take too much memory.
 */
int dictionary_add(struct dictionary_rows *rows, uint64_t scope, int64_t hour,
                   const struct jp_block *block, uint64_t *ids, uint64_t *stems);
void dictionary_rows_free(struct dictionary_rows *rows);

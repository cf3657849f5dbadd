/*
 * Frames and stacks are named by a hash of their content, so collectors agree on ids without
 * asking each other. The table `dictionary` spells each out once for every scope and hour in which
 * it occurs: a frame as its type's letter and its name, a stack as its frames' ids from the root.
 */
#pragma once

#include "jvmpulse/profile_decode.h"
#include "wire.h"

/* The id of a sample without frames. */
#define DICTIONARY_NO_STACK 0

/* Remembers entries that the table is known to hold. Forgetting one only costs a repeated row. */
struct dictionary_cache;

struct dictionary_cache *dictionary_cache_create(void);
void dictionary_cache_clear(struct dictionary_cache *cache);
void dictionary_cache_add(struct dictionary_cache *cache, uint64_t key);

struct dictionary_entry {
    uint64_t key; /* For the cache. */
    size_t end;   /* Of its row. */
};

/* The rows that one batch needs and the cache lacks. Starts as zeros, with `cache` set. */
struct dictionary_rows {
    struct dictionary_cache *cache;
    struct jp_buffer rows;
    struct jp_buffer entries;
};

/* Profiles of one kind and service share entries, and a query reads only those of its scopes. */
uint64_t dictionary_scope(const struct jp_record *record);

/*
 * Sets `ids[n]` to the id of the stack that ends in node n, and adds rows for the sampled stacks.
 * Returns 0, -ENOMEM, or -E2BIG if spelling them out would take too much memory.
 */
int dictionary_add(struct dictionary_rows *rows, uint64_t scope, int64_t hour,
                   const struct jp_decoded_profile *profile, uint64_t *ids);
void dictionary_rows_free(struct dictionary_rows *rows);

/*
 * Numbers distinct keys 0, 1, 2, ... in the order that they come. Entries lie in flat arrays, as a
 * node-based table's 56 bytes and one allocation for each are too dear for millions of tree nodes.
 */
#pragma once

#include "jvmpulse/buffer.h"

struct jp_intern_slot;

/* Starts as {0} for keys of any length; set both sizes for fixed-size entries. */
struct jp_intern {
    uint32_t key_size;   /* The leading bytes of an entry that identify it. */
    uint32_t entry_size; /* What follows the key starts as zeros, and is the caller's. */
    uint32_t count;
    bool failed; /* Memory ran out. */
    struct jp_buffer entries;
    struct jp_buffer ends;
    struct jp_intern_slot *slots;
    size_t slot_count;
};

/* The key's number. Once `failed` is set it returns 0, which need not exist. */
uint32_t jp_intern(struct jp_intern *table, const void *key, size_t size);
/* For a table that is only read by number: adds an entry without looking for an equal one. */
void jp_intern_append(struct jp_intern *table, const void *entry, size_t size);
/* Whether the key is there. It adds nothing. */
bool jp_intern_find(const struct jp_intern *table, const void *key, size_t size, uint32_t *number);
/* Valid until the next jp_intern(). A key of any length is followed by a NUL. */
void *jp_intern_entry(const struct jp_intern *table, uint32_t number);
size_t jp_intern_key_size(const struct jp_intern *table, uint32_t number);
void jp_intern_free(struct jp_intern *table);

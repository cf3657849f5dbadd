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

#define JP_AUTO_INTERN __attribute__((cleanup(jp_intern_free)))

/* The key's number. Once `failed` is set it returns 0, which need not exist. */
uint32_t jp_intern(struct jp_intern *table, const void *key, size_t size);
/* For a table that is only read by number: adds an entry without looking for an equal one. */
void jp_intern_append(struct jp_intern *table, const void *entry, size_t size);
/* The same for the keys of any length that have these numbers in another table. */
void jp_intern_append_from(struct jp_intern *table, const struct jp_intern *from,
                           const uint32_t *numbers, uint32_t count);
/* Makes room for `count` more keys of any length, which have `bytes` in all. */
void jp_intern_reserve(struct jp_intern *table, size_t count, size_t bytes);
/* Whether the key is there. It adds nothing. */
bool jp_intern_find(const struct jp_intern *table, const void *key, size_t size, uint32_t *number);
/* How much memory it has filled. */
size_t jp_intern_bytes(const struct jp_intern *table);
void jp_intern_free(struct jp_intern *table);

static inline size_t jp_intern_entry_start(const struct jp_intern *table, uint32_t number)
{
    if (table->entry_size > 0 || number == 0)
        return (size_t)number * table->entry_size;
    return ((const size_t *)table->ends.data)[number - 1];
}

/* Valid until the next jp_intern(). A key of any length is followed by a NUL. */
static inline void *jp_intern_entry(const struct jp_intern *table, uint32_t number)
{
    return table->entries.data + jp_intern_entry_start(table, number);
}

static inline size_t jp_intern_key_size(const struct jp_intern *table, uint32_t number)
{
    if (table->entry_size > 0)
        return table->key_size;
    return jp_intern_entry_start(table, number + 1) - jp_intern_entry_start(table, number) - 1;
}

/* Like jp_intern_append(), for fixed-size entries that the caller then fills. NULL if it fails. */
static inline void *jp_intern_extend(struct jp_intern *table, uint32_t count)
{
    const size_t bytes = (size_t)count * table->entry_size;
    if (!jp_buffer_reserve(&table->entries, bytes)) {
        table->failed = true;
        return NULL;
    }
    char *first = table->entries.data + table->entries.size;
    table->count += count;
    jp_buffer_advance(&table->entries, bytes);
    return first;
}

#include "jvmpulse/intern.h"

#include <string.h>

#define FIRST_SLOT_COUNT 64
/* A smaller table grows fourfold, since moving its slots costs more than the memory. */
#define SMALL_SLOT_COUNT 16384
#define MAX_ENTRIES (UINT32_C(1) << 30)

struct jp_intern_slot {
    uint32_t hash;
    uint32_t number_plus_one;
};

#define WORD sizeof(uint64_t)

static inline uint64_t load_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, WORD);
    return word;
}

/* Each factor is added too, so that a zero in one does not wipe out the other. */
static inline uint64_t mix(uint64_t a, uint64_t b)
{
    const unsigned __int128 product =
        (unsigned __int128)(a ^ UINT64_C(0x9e3779b97f4a7c15)) * (b ^ UINT64_C(0xbf58476d1ce4e5b9));
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + a + b;
}

/* Takes two words at a time. The last two may overlap each other, and those before them. */
static inline uint32_t hash_bytes(const char *bytes, size_t size)
{
    uint64_t hash = size;
    if (size < WORD) {
        for (size_t i = 0; i < size; i++)
            hash = hash << 8 | (uint8_t)bytes[i];
        return (uint32_t)mix(hash, 0);
    }
    for (size_t at = 0; size - at > 2 * WORD; at += 2 * WORD)
        hash = mix(load_word(bytes + at), load_word(bytes + at + WORD) ^ hash);
    hash = mix(load_word(bytes + size - JP_MIN(size, 2 * WORD)),
               load_word(bytes + size - WORD) ^ hash);
    return (uint32_t)mix(hash, size);
}

/* Most keys are of one or two words, for which a call to the C library costs more than the work. */
static inline bool is_short(size_t size)
{
    return size >= WORD && size <= 2 * WORD;
}

static inline bool are_equal(const char *a, const char *b, size_t size)
{
    if (!is_short(size))
        return memcmp(a, b, size) == 0;
    return load_word(a) == load_word(b) && load_word(a + size - WORD) == load_word(b + size - WORD);
}

static inline void copy_key(char *to, const char *from, size_t size)
{
    if (is_short(size)) {
        memcpy(to, from, WORD);
        memcpy(to + size - WORD, from + size - WORD, WORD);
    } else if (size > 0) {
        memcpy(to, from, size);
    }
}

static bool grow_slots(struct jp_intern *table)
{
    const size_t count = table->slot_count < SMALL_SLOT_COUNT
                             ? JP_MAX(table->slot_count * 4, FIRST_SLOT_COUNT)
                             : table->slot_count * 2;
    struct jp_intern_slot *slots =
        table->count < MAX_ENTRIES ? calloc(count, sizeof(*slots)) : NULL;
    if (!slots)
        return false;
    for (size_t old = 0; old < table->slot_count; old++) {
        if (table->slots[old].number_plus_one == 0)
            continue;
        size_t at = table->slots[old].hash & (count - 1);
        while (slots[at].number_plus_one != 0)
            at = (at + 1) & (count - 1);
        slots[at] = table->slots[old];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return true;
}

/* Keeps a quarter of the slots free, so that every probe ends soon. */
static inline bool reserve_slot(struct jp_intern *table)
{
    return table->count < table->slot_count / 4 * 3 || grow_slots(table);
}

static inline bool append_entry(struct jp_intern *table, const void *key, size_t size)
{
    const bool is_fixed = table->entry_size > 0;
    const size_t total = is_fixed ? table->entry_size : size + 1;
    if (!jp_buffer_reserve(&table->entries, total) ||
        (!is_fixed && !jp_buffer_reserve(&table->ends, sizeof(size_t))))
        return false;
    char *entry = table->entries.data + table->entries.size;
    table->entries.size += total;
    copy_key(entry, key, size);
    entry[total] = '\0';
    if (is_fixed) {
        if (total > size)
            memset(entry + size, 0, total - size);
        return true;
    }
    entry[size] = '\0';
    ((size_t *)table->ends.data)[table->count] = table->entries.size;
    table->ends.size += sizeof(size_t);
    return true;
}

/* The key's slot, or else the free one where it belongs. */
static inline struct jp_intern_slot *probe(const struct jp_intern *table, const void *key,
                                           size_t size, uint32_t hash)
{
    const size_t mask = table->slot_count - 1;
    size_t at = hash & mask;
    for (; table->slots[at].number_plus_one != 0; at = (at + 1) & mask) {
        const uint32_t number = table->slots[at].number_plus_one - 1;
        if (table->slots[at].hash == hash && jp_intern_key_size(table, number) == size &&
            are_equal(jp_intern_entry(table, number), key, size))
            break;
    }
    return &table->slots[at];
}

bool jp_intern_find(const struct jp_intern *table, const void *key, size_t size, uint32_t *number)
{
    if (table->count == 0)
        return false;
    const uint32_t found = probe(table, key, size, hash_bytes(key, size))->number_plus_one;
    *number = found - 1;
    return found != 0;
}

uint32_t jp_intern(struct jp_intern *table, const void *key, size_t size)
{
    table->failed = table->failed || !reserve_slot(table);
    if (table->failed)
        return 0;
    const uint32_t hash = hash_bytes(key, size);
    struct jp_intern_slot *slot = probe(table, key, size, hash);
    if (slot->number_plus_one != 0)
        return slot->number_plus_one - 1;
    table->failed = !append_entry(table, key, size);
    if (table->failed)
        return 0;
    *slot = (struct jp_intern_slot){hash, table->count + 1};
    return table->count++;
}

void jp_intern_append(struct jp_intern *table, const void *entry, size_t size)
{
    table->failed = table->failed || !append_entry(table, entry, size);
    table->count += !table->failed;
}

void jp_intern_reserve(struct jp_intern *table, size_t count, size_t bytes)
{
    table->failed = table->failed || !jp_buffer_reserve(&table->entries, bytes + count) ||
                    !jp_buffer_reserve(&table->ends, count * sizeof(size_t));
}

void jp_intern_append_from(struct jp_intern *table, const struct jp_intern *from,
                           const uint32_t *numbers, uint32_t count)
{
    size_t bytes = 0;
    for (uint32_t i = 0; i < count; i++)
        bytes += jp_intern_key_size(from, numbers[i]);
    jp_intern_reserve(table, count, bytes);
    for (uint32_t i = 0; i < count && !table->failed; i++, table->count++)
        append_entry(table, jp_intern_entry(from, numbers[i]),
                     jp_intern_key_size(from, numbers[i]));
}

size_t jp_intern_bytes(const struct jp_intern *table)
{
    return table->entries.size + table->ends.size + table->slot_count * sizeof(*table->slots);
}

void jp_intern_free(struct jp_intern *table)
{
    jp_buffer_free(&table->entries);
    jp_buffer_free(&table->ends);
    free(table->slots);
    *table = (struct jp_intern){.key_size = table->key_size, .entry_size = table->entry_size};
}

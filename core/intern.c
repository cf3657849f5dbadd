#include "jvmpulse/intern.h"

#include <string.h>

#define FIRST_SLOT_COUNT 64
#define MAX_ENTRIES (UINT32_C(1) << 30)

struct jp_intern_slot {
    uint32_t hash;
    uint32_t number_plus_one;
};

static uint32_t hash_bytes(const char *bytes, size_t size)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (size - at >= sizeof(word)) {
            memcpy(&word, bytes + at, sizeof(word));
        } else {
            for (size_t i = at; i < size; i++)
                word = word << 8 | (uint8_t)bytes[i];
        }
        hash = (hash ^ word) * golden_ratio;
        hash ^= hash >> 32;
    }
    return (uint32_t)((hash * golden_ratio) >> 32);
}

/* Keeps a quarter of the slots free, so that every probe ends soon. */
static bool reserve_slot(struct jp_intern *table)
{
    if (table->count < table->slot_count / 4 * 3)
        return true;
    const size_t count = JP_MAX(table->slot_count * 2, FIRST_SLOT_COUNT);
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

static inline bool append_entry(struct jp_intern *table, const void *key, size_t size)
{
    const bool is_fixed = table->entry_size > 0;
    const size_t total = is_fixed ? table->entry_size : size + 1;
    if (!jp_buffer_reserve(&table->entries, total) ||
        (!is_fixed && !jp_buffer_reserve(&table->ends, sizeof(size_t))))
        return false;
    char *entry = table->entries.data + table->entries.size;
    table->entries.size += total;
    if (size > 0)
        memcpy(entry, key, size);
    entry[total] = '\0';
    if (is_fixed) {
        memset(entry + size, 0, total - size);
        return true;
    }
    entry[size] = '\0';
    ((size_t *)table->ends.data)[table->count] = table->entries.size;
    table->ends.size += sizeof(size_t);
    return true;
}

/* The key's slot, or else the free one where it belongs. */
static struct jp_intern_slot *probe(const struct jp_intern *table, const void *key, size_t size,
                                    uint32_t hash)
{
    const size_t mask = table->slot_count - 1;
    size_t at = hash & mask;
    for (; table->slots[at].number_plus_one != 0; at = (at + 1) & mask) {
        const uint32_t number = table->slots[at].number_plus_one - 1;
        if (table->slots[at].hash == hash && jp_intern_key_size(table, number) == size &&
            memcmp(jp_intern_entry(table, number), key, size) == 0)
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

void jp_intern_append_from(struct jp_intern *table, const struct jp_intern *from,
                           const uint32_t *numbers, uint32_t count)
{
    size_t bytes = 0;
    for (uint32_t i = 0; i < count; i++)
        bytes += jp_intern_key_size(from, numbers[i]) + 1;
    table->failed = table->failed || !jp_buffer_reserve(&table->entries, bytes) ||
                    !jp_buffer_reserve(&table->ends, count * sizeof(size_t));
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

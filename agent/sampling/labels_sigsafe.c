#include "sampling/labels.h"

#define KEY_BYTES sizeof(const struct label_key *)

struct label_losses oversized_labels = {.name = "labels"};

static size_t size_of(const struct label_set *set)
{
    return set ? set->size : 0;
}

void label_set_add(struct label_set *set, const struct label_key *key, const char *value)
{
    const size_t value_bytes = strlen(value) + 1;
    if (KEY_BYTES + value_bytes > LABEL_SET_BYTES - set->size) {
        oversized_labels.count++;
        return;
    }
    memcpy(set->bytes + set->size, (const void *)&key, KEY_BYTES);
    memcpy(set->bytes + set->size + KEY_BYTES, value, value_bytes);
    set->size += KEY_BYTES + value_bytes;
}

void label_set_add_all(struct label_set *set, const struct label_set *more)
{
    struct label label;
    for (size_t offset = 0; label_set_next(more, &offset, &label);)
        label_set_add(set, label.key, label.value);
}

bool label_set_next(const struct label_set *set, size_t *offset, struct label *label)
{
    if (*offset >= size_of(set))
        return false;
    memcpy((void *)&label->key, set->bytes + *offset, KEY_BYTES);
    label->value = set->bytes + *offset + KEY_BYTES;
    *offset += KEY_BYTES + strlen(label->value) + 1;
    return true;
}

size_t label_set_count(const struct label_set *set)
{
    size_t count = 0;
    struct label label;
    for (size_t offset = 0; label_set_next(set, &offset, &label);)
        count++;
    return count;
}

uint64_t hash_bytes(const char *bytes, size_t size)
{
    uint64_t hash = 0;
    uint64_t word;
    for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = (hash ^ hash >> 32 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (unsigned char)bytes[size - 1];
    return (hash ^ hash >> 32 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

uint64_t label_set_hash(const struct label_set *set)
{
    return set ? hash_bytes(set->bytes, set->size) : 0;
}

bool label_sets_equal(const struct label_set *a, const struct label_set *b)
{
    const size_t size = size_of(a);
    return size == size_of(b) && (size == 0 || memcmp(a->bytes, b->bytes, size) == 0);
}

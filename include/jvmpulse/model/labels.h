/* A label set: the dimensions of a sample, such as its thread. Any key may occur, each once. */
#pragma once

#include "jvmpulse/buffer.h"

#include <string.h>

struct jp_label {
    const char *key;
    const char *value;
};

/* A view of keys and values in turn, each with its NUL. {0} is the empty set. */
struct jp_labels {
    const char *pairs;
    size_t size;
};

/* Takes the first label off `rest`. False if there is none. */
static inline bool jp_labels_next(struct jp_labels *rest, struct jp_label *out)
{
    if (rest->size == 0)
        return false;
    out->key = rest->pairs;
    out->value = out->key + strlen(out->key) + 1;
    const size_t taken = (size_t)(out->value - out->key) + strlen(out->value) + 1;
    *rest = (struct jp_labels){rest->pairs + taken, rest->size - taken};
    return true;
}

/* NULL if the set lacks the key. */
static inline const char *jp_labels_get(struct jp_labels labels, const char *key)
{
    for (struct jp_label label; jp_labels_next(&labels, &label);)
        if (strcmp(label.key, key) == 0)
            return label.value;
    return NULL;
}

static inline size_t jp_labels_count(struct jp_labels labels)
{
    size_t count = 0;
    for (struct jp_label label; jp_labels_next(&labels, &label);)
        count++;
    return count;
}

/* Adds a label to the set that `pairs` holds. The texts may be any bytes, and become UTF-8. */
static inline void jp_labels_put(struct jp_buffer *pairs, const char *key, const char *value)
{
    jp_buffer_put_utf8(pairs, key, strlen(key));
    jp_buffer_append(pairs, "", 1);
    jp_buffer_put_utf8(pairs, value, strlen(value));
    jp_buffer_append(pairs, "", 1);
}

/* Valid until the buffer changes. */
static inline struct jp_labels jp_labels_in(const struct jp_buffer *pairs)
{
    return (struct jp_labels){pairs->data, pairs->failed ? 0 : pairs->size};
}

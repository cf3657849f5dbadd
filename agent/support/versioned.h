/*
 * A record that handlers share without waiting: an array of words whose first is a version, odd
 * while the rest is being written. A reader or writer that meets a writer gives up.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* For types whose size is a multiple of 8. */
#define VERSIONED_WORDS(type) (1 + sizeof(type) / sizeof(uint64_t))

static inline bool versioned_read(const _Atomic uint64_t *words, size_t size, void *out)
{
    const uint64_t version = atomic_load_explicit(words, memory_order_acquire);
    for (size_t i = 0; i < size / sizeof(uint64_t); i++) {
        const uint64_t word = atomic_load_explicit(&words[1 + i], memory_order_acquire);
        memcpy((char *)out + i * sizeof(word), &word, sizeof(word));
    }
    return version % 2 == 0 && version == atomic_load_explicit(words, memory_order_relaxed);
}

static inline void versioned_write(_Atomic uint64_t *words, size_t size, const void *record)
{
    uint64_t version = atomic_load_explicit(words, memory_order_relaxed);
    if (version % 2 != 0 || !atomic_compare_exchange_strong(words, &version, version + 1))
        return;
    for (size_t i = 0; i < size / sizeof(uint64_t); i++) {
        uint64_t word;
        memcpy(&word, (const char *)record + i * sizeof(word), sizeof(word));
        /* Release: a versioned_read() that gets this word also sees that the version has moved. */
        atomic_store_explicit(&words[1 + i], word, memory_order_release);
    }
    atomic_store_explicit(words, version + 2, memory_order_release);
}

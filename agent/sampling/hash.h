/* A signal-safe hash of short texts, which takes eight bytes in each step. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Its upper bits are the best mixed. */
static inline uint64_t hash_bytes(const char *bytes, size_t size)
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

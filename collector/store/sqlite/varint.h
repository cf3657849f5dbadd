/* Numbers of seven bits to a byte, lowest first; the high bit says that another byte follows. */
#pragma once

#include "jvmpulse/buffer.h"

static inline void varints_put(struct jp_buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint8_t bytes[10];
        size_t size = 0;
        uint64_t rest = numbers[i];
        for (; rest >= 0x80; rest >>= 7)
            bytes[size++] = (uint8_t)(rest | 0x80);
        bytes[size++] = (uint8_t)rest;
        jp_buffer_append(out, bytes, size);
    }
}

struct varints {
    const uint8_t *at;
    const uint8_t *end;
    bool damaged; /* A number ended early or was too long, and read as 0. */
};

static inline uint64_t varints_next(struct varints *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; in->at < in->end && shift < 64; shift += 7) {
        const uint8_t byte = *in->at++;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    in->damaged = true;
    return 0;
}

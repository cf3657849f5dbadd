/*
 * The bounded cursor through which ELF files and unwind tables are parsed. It fetches a window at a
 * time, as their bytes can be unmapped or cut off while they are read. Signal-safe if its source
 * is.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The bytes at positions [start, end). */
struct source {
    bool (*fetch)(const struct source *source, uint64_t position, size_t size, void *out);
    uint64_t start;
    uint64_t end;
    int fd;
};

/* A read out of bounds yields zeros and sets `failed`, so one check after the last is enough. */
struct reader {
    const struct source *source;
    uint64_t at;
    uint64_t end;
    bool failed;
    uint64_t window_start;
    size_t window_size;
    uint8_t window[128];
};

/* Memory that stays mapped, and memory that may not. Positions are addresses. */
struct source source_of_memory(uintptr_t start, uintptr_t end);
struct source source_of_passing_memory(uintptr_t start, uintptr_t end);

bool source_read(const struct source *source, uint64_t position, size_t size, void *out);

void reader_open(struct reader *in, const struct source *source, uint64_t position);
/* Lets it read only `size` more bytes. */
void reader_limit(struct reader *in, uint64_t size);
void reader_skip(struct reader *in, uint64_t size);

static inline bool reader_has_more(const struct reader *in)
{
    return !in->failed && in->at < in->end;
}

uint8_t reader_byte(struct reader *in);
/* Little-endian, of 1 to 8 bytes. */
uint64_t reader_unsigned(struct reader *in, size_t size);
int64_t reader_signed(struct reader *in, size_t size);
uint64_t reader_uleb(struct reader *in);
int64_t reader_sleb(struct reader *in);
/* Reads up to a NUL, or as much as fits. */
void reader_text(struct reader *in, size_t capacity, char *out);

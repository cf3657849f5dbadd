#include "stacks/native/kernel_copy.h"

#include "jvmpulse/buffer.h"
#include "support/cost.h"

#include <string.h>
#include <zlib.h>

#define CHUNK_BYTES 32768

/* Inflated, it has for each function the distance from the one before, its name and a NUL. */
struct chunk {
    struct chunk *next;
    uint64_t first;
    uint64_t last;
    uLong inflated_size;
    uLong size;
    Bytef bytes[];
};

static struct chunk *chunks;
static struct chunk *last_chunk;
static int64_t max_bytes;
static int64_t held_bytes;
static bool is_finished;

static struct jp_buffer open_text;
static uint64_t open_first;
static uint64_t open_last;

void kernel_copy_limit(int64_t bytes)
{
    max_bytes = bytes;
}

/* Addresses are kept from the lowest on, so the copy ends with the first chunk that it lacks. */
static void close_chunk(void)
{
    uLongf size = compressBound(open_text.size);
    JP_AUTO_FREE Bytef *packed = open_text.failed ? NULL : malloc(size);
    const bool fits =
        packed &&
        compress2(packed, &size, (Bytef *)open_text.data, open_text.size, Z_BEST_SPEED) == Z_OK &&
        held_bytes + (int64_t)size <= max_bytes;
    struct chunk *chunk = fits ? malloc(sizeof(*chunk) + size) : NULL;
    is_finished = !chunk;
    if (chunk) {
        *chunk = (struct chunk){NULL, open_first, open_last, open_text.size, size};
        memcpy(chunk->bytes, packed, size);
        *(last_chunk ? &last_chunk->next : &chunks) = chunk;
        last_chunk = chunk;
        held_bytes += (int64_t)size;
        cost_add_memory((int64_t)size);
    }
    jp_buffer_free(&open_text);
}

void kernel_copy_add(uint64_t address, const char *name, size_t size)
{
    if (open_text.size >= CHUNK_BYTES)
        close_chunk();
    if (open_last != 0 && address - open_last > UINT32_MAX)
        kernel_copy_finish();
    if (is_finished || max_bytes == 0)
        return;
    if (open_text.size == 0)
        open_first = open_last = address;
    const uint32_t distance = (uint32_t)(address - open_last);
    jp_buffer_append(&open_text, &distance, sizeof(distance));
    jp_buffer_append(&open_text, name, size);
    jp_buffer_append(&open_text, "", 1);
    open_last = address;
}

void kernel_copy_finish(void)
{
    if (open_text.size > 0)
        close_chunk();
    is_finished |= chunks != NULL;
}

bool kernel_copy_covers(uint64_t first, uint64_t last)
{
    return chunks && first >= chunks->first && last < last_chunk->last;
}

bool kernel_copy_read(bool (*is_wanted)(uint64_t first, uint64_t last),
                      void (*visit)(uint64_t address, const char *name, size_t size))
{
    for (const struct chunk *chunk = chunks; chunk; chunk = chunk->next) {
        if (!is_wanted(chunk->first, chunk->last))
            continue;
        uLongf size = chunk->inflated_size;
        JP_AUTO_FREE char *text = malloc(size);
        if (!text || uncompress((Bytef *)text, &size, chunk->bytes, chunk->size) != Z_OK)
            return false;
        uint64_t address = chunk->first;
        for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
            uint32_t distance;
            memcpy(&distance, text + at, sizeof(distance));
            at += sizeof(distance);
            address += distance;
            visit(address, text + at, strlen(text + at));
        }
    }
    return true;
}

#include "stacks/native/reader.h"

#include "arch/memory.h"
#include "jvmpulse/util.h"

#include <string.h>

static bool fetch_directly(const struct source *source, uint64_t position, size_t size, void *out)
{
    memcpy(out, (const void *)position, size);
    return true;
}

static bool fetch_guarded(const struct source *source, uint64_t position, size_t size, void *out)
{
    return memory_copy(position, size, out) == 0;
}

struct source source_of_memory(uintptr_t start, uintptr_t end)
{
    return (struct source){.fetch = fetch_directly, .start = start, .end = end};
}

struct source source_of_passing_memory(uintptr_t start, uintptr_t end)
{
    return (struct source){.fetch = fetch_guarded, .start = start, .end = end};
}

bool source_read(const struct source *source, uint64_t position, size_t size, void *out)
{
    return position >= source->start && position <= source->end && size <= source->end - position &&
           source->fetch(source, position, size, out);
}

void reader_open(struct reader *in, const struct source *source, uint64_t position)
{
    in->source = source;
    in->at = position;
    in->end = source->end;
    in->failed = position < source->start || position > source->end;
    in->window_start = 0;
    in->window_size = 0;
}

static bool require(struct reader *in, uint64_t size)
{
    in->failed = in->failed || size > in->end - in->at;
    return !in->failed;
}

void reader_limit(struct reader *in, uint64_t size)
{
    if (require(in, size))
        in->end = in->at + size;
}

void reader_skip(struct reader *in, uint64_t size)
{
    if (require(in, size))
        in->at += size;
}

/* A window ends with its page, since the next one need not be mapped. */
static bool move_window(struct reader *in)
{
    const uint64_t left = JP_MIN(in->end - in->at, MEMORY_PAGE - in->at % MEMORY_PAGE);
    in->window_start = in->at;
    in->window_size = JP_MIN(left, sizeof(in->window));
    in->failed = !source_read(in->source, in->at, in->window_size, in->window);
    return !in->failed;
}

uint8_t reader_byte(struct reader *in)
{
    if (!require(in, 1) || (in->at - in->window_start >= in->window_size && !move_window(in)))
        return 0;
    return in->window[in->at++ - in->window_start];
}

uint64_t reader_unsigned(struct reader *in, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number |= (uint64_t)reader_byte(in) << 8 * i;
    return number;
}

static int64_t extend_sign(uint64_t number, size_t bits)
{
    const uint64_t sign = UINT64_C(1) << (bits > 0 && bits < 64 ? bits - 1 : 63);
    return (int64_t)((number ^ sign) - sign);
}

int64_t reader_signed(struct reader *in, size_t size)
{
    return extend_sign(reader_unsigned(in, size), 8 * size);
}

static uint64_t read_leb(struct reader *in, size_t *bits)
{
    uint64_t number = 0;
    for (*bits = 7; *bits <= 70; *bits += 7) {
        const uint8_t byte = reader_byte(in);
        number |= (uint64_t)(byte & 0x7f) << (*bits - 7);
        if (byte < 0x80)
            return number;
    }
    in->failed = true;
    return 0;
}

uint64_t reader_uleb(struct reader *in)
{
    size_t bits;
    return read_leb(in, &bits);
}

int64_t reader_sleb(struct reader *in)
{
    size_t bits;
    const uint64_t number = read_leb(in, &bits);
    return extend_sign(number, bits);
}

void reader_text(struct reader *in, size_t capacity, char *out)
{
    size_t size = 0;
    for (uint8_t byte; size + 1 < capacity && (byte = reader_byte(in));)
        out[size++] = (char)byte;
    out[size] = '\0';
}

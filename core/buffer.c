#include "jvmpulse/buffer.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

bool jp_buffer_grow(struct jp_buffer *buffer, size_t extra)
{
    if (buffer->failed)
        return false;
    if (extra > SIZE_MAX / 4 - buffer->size) {
        buffer->failed = true;
        return false;
    }
    const size_t capacity = JP_MAX(buffer->size + extra + 64, buffer->capacity * 2);
    char *data = realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void jp_buffer_puts(struct jp_buffer *buffer, const char *text)
{
    jp_buffer_append(buffer, text, strlen(text));
}

void jp_buffer_put_decimal(struct jp_buffer *buffer, uint64_t number)
{
    char digits[20];
    size_t first = sizeof(digits);
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    jp_buffer_append(buffer, digits + first, sizeof(digits) - first);
}

void jp_buffer_printf(struct jp_buffer *buffer, const char *format, ...)
{
    JP_AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        text = NULL;
        buffer->failed = true;
        return;
    }
    jp_buffer_append(buffer, text, (size_t)length);
}

void jp_buffer_free(struct jp_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct jp_buffer){0};
}

int jp_gzip(const void *bytes, size_t size, struct jp_buffer *out)
{
    /* The fast level: the agent pays for compression with the application's CPU. */
    enum {
        LEVEL = 3,
        GZIP_WINDOW = MAX_WBITS + 16,
        MEMORY_LEVEL = 7,
        STEP = 16384
    };
    z_stream stream = {.next_in = bytes};
    if (deflateInit2(&stream, LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY))
        return -ENOMEM;

    int result = Z_OK;
    while (result == Z_OK && jp_buffer_reserve(out, STEP)) {
        if (stream.avail_in == 0) {
            stream.avail_in = (uInt)JP_MIN(size, UINT_MAX);
            size -= stream.avail_in;
        }
        stream.next_out = (Bytef *)out->data + out->size;
        stream.avail_out = STEP;
        result = deflate(&stream, size == 0 ? Z_FINISH : Z_NO_FLUSH);
        jp_buffer_advance(out, STEP - stream.avail_out);
    }
    deflateEnd(&stream);
    return result == Z_STREAM_END ? 0 : -ENOMEM;
}

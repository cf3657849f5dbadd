#include "support/columns.h"

#include <errno.h>
#include <pthread.h>

#define LEVEL 1
/* A column of this size pays for a table of codes of its own. */
#define OWN_BLOCK_BYTES 200
#define MAX_COLUMNS_BYTES ((size_t)1 << 30)

/* Making a context is a large part of the work on a small rollup, so each thread keeps its own. */
struct contexts {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
};

static _Thread_local struct contexts own;
static pthread_key_t freed_at_exit;
static bool has_key;

static void free_contexts(void *contexts)
{
    ZSTD_freeCCtx(own.compressor);
    ZSTD_freeDCtx(own.decompressor);
    own = (struct contexts){0};
}

__attribute__((constructor)) static void create_key(void)
{
    has_key = pthread_key_create(&freed_at_exit, free_contexts) == 0;
}

static bool free_at_thread_exit(void)
{
    return has_key && pthread_setspecific(freed_at_exit, &own) == 0;
}

ZSTD_CCtx *columns_compressor(void)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (compressor) {
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, LEVEL);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    }
    return compressor;
}

static bool compress_column(ZSTD_CCtx *compressor, const struct jp_buffer *column,
                            ZSTD_EndDirective then, struct jp_buffer *out)
{
    ZSTD_inBuffer input = {column->data, column->size, 0};
    for (size_t left = 1; input.pos < input.size || (then != ZSTD_e_continue && left > 0);) {
        if (!jp_buffer_reserve(out, column->size / 2 + OWN_BLOCK_BYTES))
            return false;
        ZSTD_outBuffer output = {out->data + out->size, out->capacity - out->size - 1, 0};
        left = ZSTD_compressStream2(compressor, &output, &input, then);
        if (ZSTD_isError(left))
            return false;
        jp_buffer_advance(out, output.pos);
    }
    return !column->failed;
}

int columns_pack(ZSTD_CCtx *compressor, const struct jp_buffer *columns, size_t count,
                 struct jp_buffer *out)
{
    if (!compressor && !own.compressor && free_at_thread_exit())
        own.compressor = columns_compressor();
    if (!compressor && !(compressor = own.compressor))
        return -ENOMEM;
    JP_AUTO_BUFFER struct jp_buffer sizes = {0};
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        column_put(&sizes, columns[i].size);
        total += columns[i].size;
    }
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(compressor, sizes.size + total);
    bool is_well = compress_column(compressor, &sizes, ZSTD_e_continue, out);
    for (size_t i = 0; i < count && is_well; i++) {
        const ZSTD_EndDirective then =
            columns[i].size < OWN_BLOCK_BYTES ? ZSTD_e_continue : ZSTD_e_flush;
        is_well = compress_column(compressor, &columns[i], i + 1 < count ? then : ZSTD_e_end, out);
    }
    return is_well ? 0 : -ENOMEM;
}

void columns_free(struct jp_buffer *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        jp_buffer_free(&columns[i]);
}

uint64_t column_take_long(struct column *column)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && column_has_more(column); shift += 7) {
        const uint8_t byte = *column->at++;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    *column = (struct column){0};
    return 0;
}

struct jp_span column_take_bytes(struct column *column, uint64_t size)
{
    if (!column->at || size > column_bytes_left(column)) {
        *column = (struct column){0};
        return (struct jp_span){"", 0};
    }
    column->at += size;
    return (struct jp_span){(const char *)column->at - size, size};
}

bool columns_are_used_up(const struct column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!columns[i].at || column_has_more(&columns[i]))
            return false;
    }
    return true;
}

int columns_open(struct jp_span packed, struct jp_buffer *bytes, struct column *columns,
                 size_t count)
{
    /* The values that stand for an error or an unknown size are larger still. */
    const unsigned long long size = ZSTD_getFrameContentSize(packed.data, packed.size);
    bytes->size = 0;
    if (size > MAX_COLUMNS_BYTES)
        return -EIO;
    if (!own.decompressor && free_at_thread_exit())
        own.decompressor = ZSTD_createDCtx();
    if (!own.decompressor || !jp_buffer_reserve(bytes, size))
        return -ENOMEM;
    if (ZSTD_decompressDCtx(own.decompressor, bytes->data, size, packed.data, packed.size) != size)
        return -EIO;
    struct column rest = {(uint8_t *)bytes->data, (uint8_t *)bytes->data + size};
    struct column sizes = rest;
    for (size_t i = 0; i < count; i++)
        column_take(&rest);
    for (size_t i = 0; i < count; i++) {
        const struct jp_span span = column_take_bytes(&rest, column_take(&sizes));
        columns[i] = (struct column){(uint8_t *)span.data, (uint8_t *)span.data + span.size};
    }
    return columns_are_used_up(&rest, 1) ? 0 : -EIO;
}

#include "codec.h"

#include <errno.h>

#define CHUNK_BYTES 16384
#define MAX_UNPACKED_BYTES ((size_t)1 << 30)
/* Level 3 takes twice the time on profiles, and saves six percent. */
#define LEVEL 1

enum codec_id {
    CODEC_PLAIN = 0,
    CODEC_ZLIB = 1,
    CODEC_ZSTD = 2,
};

void codec_free(struct codec *codec)
{
    if (codec->has_inflater)
        inflateEnd(&codec->inflater);
    ZSTD_freeCCtx(codec->packer);
    ZSTD_freeDCtx(codec->unpacker);
    *codec = (struct codec){0};
}

static void restart(struct jp_buffer *out)
{
    out->size = 0;
    out->failed = false;
}

/* Runs inflate() until it stops, and returns its last status. */
static int drain(z_stream *stream, struct jp_buffer *out)
{
    int status;
    do {
        Bytef chunk[CHUNK_BYTES];
        stream->next_out = chunk;
        stream->avail_out = sizeof(chunk);
        status = inflate(stream, Z_NO_FLUSH);
        jp_buffer_append(out, chunk, sizeof(chunk) - stream->avail_out);
    } while (status == Z_OK && !out->failed);
    stream->next_out = NULL;
    return out->failed ? Z_MEM_ERROR : status;
}

int codec_pack(struct codec *codec, const struct jp_buffer *dictionary, const void *line,
               size_t size, struct jp_buffer *out)
{
    if (!codec->packer)
        codec->packer = ZSTD_createCCtx();
    ZSTD_CCtx *packer = codec->packer;
    const size_t capacity = ZSTD_compressBound(size);
    restart(out);
    jp_buffer_append(out, &(uint8_t){CODEC_ZSTD}, 1);
    if (!packer || !jp_buffer_reserve(out, capacity))
        return -ENOMEM;
    ZSTD_CCtx_reset(packer, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1);
    if (dictionary)
        ZSTD_CCtx_refPrefix(packer, dictionary->data, dictionary->size);
    const size_t packed = ZSTD_compress2(packer, out->data + out->size, capacity, line, size);
    if (ZSTD_isError(packed))
        return -ENOMEM;
    jp_buffer_advance(out, packed);
    if (out->size > size) {
        restart(out);
        jp_buffer_append(out, &(uint8_t){CODEC_PLAIN}, 1);
        jp_buffer_append(out, line, size);
    }
    return 0;
}

static int unpack_zstd(struct codec *codec, const struct jp_buffer *dictionary, const void *frame,
                       size_t size, struct jp_buffer *out)
{
    /* The values that stand for an error or an unknown size are larger still. */
    const unsigned long long capacity = ZSTD_getFrameContentSize(frame, size);
    if (capacity > MAX_UNPACKED_BYTES)
        return -EBADMSG;
    if (!codec->unpacker)
        codec->unpacker = ZSTD_createDCtx();
    ZSTD_DCtx *unpacker = codec->unpacker;
    if (!unpacker || !jp_buffer_reserve(out, capacity))
        return -ENOMEM;
    ZSTD_DCtx_reset(unpacker, ZSTD_reset_session_and_parameters);
    if (dictionary &&
        ZSTD_isError(ZSTD_DCtx_refPrefix(unpacker, dictionary->data, dictionary->size)))
        return -ENOMEM;
    const size_t unpacked = ZSTD_decompressDCtx(unpacker, out->data, capacity, frame, size);
    if (ZSTD_isError(unpacked))
        return -EBADMSG;
    jp_buffer_advance(out, unpacked);
    return 0;
}

int codec_unpack(struct codec *codec, const struct jp_buffer *dictionary, const void *packed,
                 size_t size, struct jp_buffer *out)
{
    const uint8_t *bytes = packed;
    restart(out);
    if (size == 0 || bytes[0] > CODEC_ZSTD)
        return -EBADMSG;
    if (bytes[0] == CODEC_ZSTD)
        return unpack_zstd(codec, dictionary, bytes + 1, size - 1, out);
    if (bytes[0] == CODEC_PLAIN) {
        jp_buffer_append(out, bytes + 1, size - 1);
        return out->failed ? -ENOMEM : 0;
    }

    z_stream *stream = &codec->inflater;
    if ((codec->has_inflater ? inflateReset(stream) : inflateInit(stream)) != Z_OK)
        return -ENOMEM;
    codec->has_inflater = true;
    stream->next_in = (Bytef *)bytes + 1;
    stream->avail_in = (uInt)size - 1;
    int status = drain(stream, out);
    if (status == Z_NEED_DICT && dictionary &&
        inflateSetDictionary(stream, (const Bytef *)dictionary->data, (uInt)dictionary->size) ==
            Z_OK)
        status = drain(stream, out);
    if (status == Z_STREAM_END)
        return 0;
    return status == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
}

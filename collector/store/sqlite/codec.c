#include "codec.h"

#include <errno.h>

#define CHUNK_BYTES 16384
/* Higher levels take about twice the time on profiles, and save a few percent. */
#define LEVEL 4

enum codec_id {
    CODEC_PLAIN = 0,
    CODEC_ZLIB = 1,
};

void codec_free(struct codec *codec)
{
    if (codec->has_packer)
        deflateEnd(&codec->packer);
    if (codec->has_unpacker)
        inflateEnd(&codec->unpacker);
    *codec = (struct codec){0};
}

static void restart(struct jp_buffer *out)
{
    out->size = 0;
    out->failed = false;
}

/* Runs deflate() or inflate() until it stops, and returns its last status. */
static int drain(z_stream *stream, int (*step)(z_stream *, int), int flush, struct jp_buffer *out)
{
    int status;
    do {
        Bytef chunk[CHUNK_BYTES];
        stream->next_out = chunk;
        stream->avail_out = sizeof(chunk);
        status = step(stream, flush);
        jp_buffer_append(out, chunk, sizeof(chunk) - stream->avail_out);
    } while (status == Z_OK && !out->failed);
    stream->next_out = NULL;
    return out->failed ? Z_MEM_ERROR : status;
}

int codec_pack(struct codec *codec, const struct jp_buffer *dictionary, const void *line,
               size_t size, struct jp_buffer *out)
{
    z_stream *stream = &codec->packer;
    if ((codec->has_packer ? deflateReset(stream) : deflateInit(stream, LEVEL)) != Z_OK)
        return -ENOMEM;
    codec->has_packer = true;
    if (dictionary && dictionary->size > 0)
        deflateSetDictionary(stream, (const Bytef *)dictionary->data, (uInt)dictionary->size);

    restart(out);
    jp_buffer_append(out, &(uint8_t){CODEC_ZLIB}, 1);
    stream->next_in = (Bytef *)line;
    stream->avail_in = (uInt)size;
    if (drain(stream, deflate, Z_FINISH, out) != Z_STREAM_END)
        return -ENOMEM;
    if (out->size > size) {
        restart(out);
        jp_buffer_append(out, &(uint8_t){CODEC_PLAIN}, 1);
        jp_buffer_append(out, line, size);
    }
    return out->failed ? -ENOMEM : 0;
}

int codec_unpack(struct codec *codec, const struct jp_buffer *dictionary, const void *packed,
                 size_t size, struct jp_buffer *out)
{
    const uint8_t *bytes = packed;
    restart(out);
    if (size == 0 || bytes[0] > CODEC_ZLIB)
        return -EBADMSG;
    if (bytes[0] == CODEC_PLAIN) {
        jp_buffer_append(out, bytes + 1, size - 1);
        return out->failed ? -ENOMEM : 0;
    }

    z_stream *stream = &codec->unpacker;
    if ((codec->has_unpacker ? inflateReset(stream) : inflateInit(stream)) != Z_OK)
        return -ENOMEM;
    codec->has_unpacker = true;
    stream->next_in = (Bytef *)bytes + 1;
    stream->avail_in = (uInt)size - 1;
    int status = drain(stream, inflate, Z_NO_FLUSH, out);
    if (status == Z_NEED_DICT && dictionary &&
        inflateSetDictionary(stream, (const Bytef *)dictionary->data, (uInt)dictionary->size) ==
            Z_OK)
        status = drain(stream, inflate, Z_NO_FLUSH, out);
    if (status == Z_STREAM_END)
        return 0;
    return status == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
}

/*
 * How a stored line is packed: one byte that names the codec, then its data.
 *
 * Codec 0 is the line as it is. Codec 2 is a Zstandard frame, with a dictionary as its prefix.
 * Records of one type from one process differ in little but their numbers, so with an earlier one
 * as the dictionary even a short line shrinks severalfold, and each still unpacks without its
 * neighbours. Codec 1, a zlib stream that may refer to the dictionary, is only read.
 */
#pragma once

#include "jvmpulse/buffer.h"

#include <zlib.h>
#include <zstd.h>

#define CODEC_DICTIONARY_BYTES ((size_t)32 * 1024)

/* Starts as {0}. Keeps its tables between lines, so it belongs to one thread at a time. */
struct codec {
    ZSTD_CCtx *packer;
    ZSTD_DCtx *unpacker;
    z_stream inflater;
    bool has_inflater;
};

void codec_free(struct codec *codec);

/*
 * Both replace the content of `out`. `dictionary` may be NULL, and must be the same on both ways.
 * They return 0, -ENOMEM, or -EBADMSG for damaged data or an unknown codec.
 */
int codec_pack(struct codec *codec, const struct jp_buffer *dictionary, const void *line,
               size_t size, struct jp_buffer *out);
int codec_unpack(struct codec *codec, const struct jp_buffer *dictionary, const void *packed,
                 size_t size, struct jp_buffer *out);

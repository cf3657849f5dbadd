/* What the two signals share. */
#pragma once

#include "jvmpulse/formats/otlp.h"
#include "otlp.pb-c.h"

/* Appends any message. */
void jp_otlp_put(struct jp_buffer *out, const ProtobufCMessage *message);

static inline ProtobufCBinaryData jp_otlp_bytes(const struct jp_buffer *buffer)
{
    return (ProtobufCBinaryData){buffer->size, (uint8_t *)buffer->data};
}

/* Room for one attribute. */
struct jp_otlp_pair {
    JpOtlp__Attribute attribute;
    JpOtlp__Value value;
};

/* Borrows both texts. */
JpOtlp__Attribute *jp_otlp_attribute(struct jp_otlp_pair *room, const char *key, const char *text);

/* A record's field in milliseconds, as nanoseconds. */
uint64_t jp_otlp_nanos(const json_t *record, const char *key);

/* Appends the gzipped request, or sets `out->failed`. `dictionary` may be NULL. */
void jp_otlp_request(json_t *resource, ProtobufCBinaryData *items, size_t item_count,
                     const struct jp_buffer *dictionary, struct jp_buffer *out);

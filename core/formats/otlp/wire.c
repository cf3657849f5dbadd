#include "wire.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/formats/record.h"

#include <stdio.h>

struct sink {
    ProtobufCBuffer base;
    struct jp_buffer *out;
};

static void append(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
    if (size > 0)
        jp_buffer_append(((struct sink *)sink)->out, bytes, size);
}

void jp_otlp_put(struct jp_buffer *out, const ProtobufCMessage *message)
{
    struct sink sink = {{append}, out};
    protobuf_c_message_pack_to_buffer(message, &sink.base);
}

JpOtlp__Attribute *jp_otlp_attribute(struct jp_otlp_pair *room, const char *key, const char *text)
{
    *room = (struct jp_otlp_pair){JP_OTLP__ATTRIBUTE__INIT, JP_OTLP__VALUE__INIT};
    room->value.text = (char *)text;
    room->attribute.key = (char *)key;
    room->attribute.value = &room->value;
    return &room->attribute;
}

uint64_t jp_otlp_nanos(const json_t *record, const char *key)
{
    return (uint64_t)JP_MAX(jp_field_integer(record, key), 0) * JP_NANOS_PER_MILLI;
}

static size_t list_attributes(json_t *resource, struct jp_otlp_pair *rooms,
                              JpOtlp__Attribute **attributes)
{
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach (resource, key, value) {
        attributes[count] = jp_otlp_attribute(&rooms[count], key, json_string_value(value));
        rooms[count].value.has_number = json_is_integer(value);
        rooms[count++].value.number = json_integer_value(value);
    }
    return count;
}

void jp_otlp_request(json_t *resource, ProtobufCBinaryData *items, size_t item_count,
                     const struct jp_buffer *dictionary, struct jp_buffer *out)
{
    const size_t room = json_object_size(resource) + 1;
    JP_AUTO_FREE struct jp_otlp_pair *pairs = calloc(room, sizeof(*pairs));
    JP_AUTO_FREE JpOtlp__Attribute **attributes = calloc(room, sizeof(JpOtlp__Attribute *));
    if (!resource || !pairs || !attributes) {
        out->failed = true;
        return;
    }
    JpOtlp__Resource described = JP_OTLP__RESOURCE__INIT;
    described.n_attributes = list_attributes(resource, pairs, attributes);
    described.attributes = attributes;
    JpOtlp__Scope scope = JP_OTLP__SCOPE__INIT;
    scope.name = (char *)"jvmpulse";
    scope.version = (char *)JP_VERSION;
    JpOtlp__ScopeData scope_data = JP_OTLP__SCOPE_DATA__INIT;
    scope_data.scope = &scope;
    scope_data.n_items = item_count;
    scope_data.items = items;
    JpOtlp__ResourceData data = JP_OTLP__RESOURCE_DATA__INIT;
    data.resource = &described;
    data.data = &scope_data;
    JpOtlp__Request request = JP_OTLP__REQUEST__INIT;
    request.data = &data;
    request.has_dictionary = dictionary != NULL;
    if (dictionary)
        request.dictionary = jp_otlp_bytes(dictionary);

    JP_AUTO_BUFFER struct jp_buffer plain = {0};
    jp_otlp_put(&plain, &request.base);
    if (plain.failed || jp_gzip(plain.data, plain.size, out) != 0)
        out->failed = true;
}

static void keep_message(struct jp_otlp_reply *reply, const char *message)
{
    (void)snprintf(reply->message, sizeof(reply->message), "%s", message ? message : "");
    for (char *at = reply->message; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = ' ';
}

struct jp_otlp_reply jp_otlp_read_reply(const void *body, size_t size, bool success)
{
    struct jp_otlp_reply reply = {0};
    ProtobufCMessage *message = protobuf_c_message_unpack(
        success ? &jp_otlp__response__descriptor : &jp_otlp__status__descriptor, NULL, size, body);
    if (!message)
        return reply;
    const JpOtlp__PartialSuccess *partial =
        success ? ((JpOtlp__Response *)message)->partial_success : NULL;
    if (partial) {
        reply.rejected = (uint64_t)JP_MAX(partial->rejected, 0);
        keep_message(&reply, partial->message);
    } else if (!success) {
        keep_message(&reply, ((JpOtlp__Status *)message)->message);
    }
    protobuf_c_message_free_unpacked(message, NULL);
    return reply;
}

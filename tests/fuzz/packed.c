/* A part and a record's stacks, as columns that each follow their size. No checksum is in the way.
 */
#include "common/input.h"
#include "store/packed_format.h"
#include "store/packing.h"

#include <errno.h>

static const char head[] =
    "{\"type\":\"Profile\",\"schema\":1,\"epochMillis\":1,\"processUuid\":\"p\",\"seq\":0,"
    "\"host\":\"\",\"service\":\"\",\"kind\":\"cpu\",\"encoding\":1,\"frames\":null,"
    "\"labelSets\":[{}]}\0\x0B\x02";

static struct jp_span take_columns(struct column *input, size_t count, struct jp_buffer *out)
{
    struct jp_buffer columns[STACKS_COLUMNS] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct jp_span bytes = column_take_bytes(input, column_take(input));
        jp_buffer_append(&columns[i], bytes.data, bytes.size);
    }
    REQUIRE(columns_pack(NULL, columns, count, out) == 0);
    columns_free(columns, count);
    return (struct jp_span){out->data, out->size};
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct column input = {bytes, bytes + size};
    JP_AUTO_BUFFER struct jp_buffer part = {0};
    JP_AUTO_BUFFER struct jp_buffer stacks = {0};
    JP_AUTO_RECORD struct jp_record record = {0};
    struct jp_error error;
    struct unpacker *unpacker = unpacker_create();
    struct call_dictionary *dictionary = unpacker_dictionary(unpacker, 1);
    int result = call_dictionary_add(dictionary, take_columns(&input, PART_COLUMNS, &part), &error);
    if (result == 0)
        result = unpack_profile((struct jp_span){head, sizeof(head) - 1},
                                take_columns(&input, STACKS_COLUMNS, &stacks), dictionary, &record,
                                &error);
    unpacker_free(unpacker);
    json_auto_t *whole = NULL;
    if (result == 0)
        result = jp_record_to_json(&record, &whole, &error);
    REQUIRE(result == 0 || result == -EIO);
    for (uint32_t i = 1; result == 0 && i < record.block->nodes.count; i++) {
        const struct jp_node *node = jp_block_node(record.block, i);
        REQUIRE(node->parent < i && node->frame < record.block->frames.count);
    }
    return 0;
}

#include "jvmpulse/formats/block_json.h"

#include <errno.h>

json_t *jp_labels_to_json(struct jp_labels labels)
{
    json_auto_t *object = json_object();
    for (struct jp_label label; jp_labels_next(&labels, &label);)
        if (json_object_set_new_nocheck(object, label.key, json_string_nocheck(label.value)) != 0)
            return NULL;
    return json_incref(object);
}

int jp_block_write_header(const struct jp_block *block, json_t *record)
{
    json_t *header = json_pack(
        "{ss ss so* sI sI sI}", "kind", block->kind.name, "unit", block->kind.unit, "level",
        block->kind.is_level ? json_true() : NULL, "period", (json_int_t)block->period,
        "startMillis", (json_int_t)block->start_millis, "endMillis", (json_int_t)block->end_millis);
    return json_object_update_new(record, header) == 0 ? 0 : -ENOMEM;
}

static void put_numbers(struct jp_buffer *text, const uint64_t *numbers, size_t count)
{
    char characters[4 * 21]; /* No entry has more numbers, nor a number more than 20 digits. */
    size_t first = sizeof(characters);
    while (count > 0) {
        uint64_t rest = numbers[--count];
        do
            characters[--first] = (char)('0' + rest % 10);
        while ((rest /= 10) > 0);
        characters[--first] = ' ';
    }
    first += text->size == 0;
    jp_buffer_append(text, characters + first, sizeof(characters) - first);
}

static json_t *string_of(const struct jp_buffer *text)
{
    return text->failed ? NULL : json_stringn_nocheck(text->size ? text->data : "", text->size);
}

int jp_block_write_columns(const struct jp_block *block, json_t *record)
{
    if (jp_block_failed(block))
        return -ENOMEM;
    json_auto_t *frames = json_array();
    json_auto_t *label_sets = json_array();
    JP_AUTO_BUFFER struct jp_buffer types = {0};
    JP_AUTO_BUFFER struct jp_buffer nodes = {0};
    JP_AUTO_BUFFER struct jp_buffer samples = {0};
    int failed = 0;
    for (uint32_t i = 0; i < block->frames.count; i++) {
        failed |= json_array_append_new(frames, json_string_nocheck(jp_block_frame_name(block, i)));
        jp_buffer_append(&types, &(char){(char)jp_block_frame_type(block, i)}, 1);
    }
    for (uint32_t i = 0; i < block->label_sets.count; i++)
        failed |= json_array_append_new(label_sets, jp_labels_to_json(jp_block_labels(block, i)));
    for (uint32_t i = 1; i < block->nodes.count; i++) {
        const struct jp_node *node = jp_block_node(block, i);
        put_numbers(&nodes, (uint64_t[]){i - node->parent, node->frame, node->line}, 3);
    }
    for (uint32_t i = 0; i < block->samples.count; i++) {
        const struct jp_sample *sample = jp_block_sample(block, i);
        put_numbers(&samples,
                    (uint64_t[]){sample->node, sample->label_set, sample->weight, sample->count},
                    4);
    }
    json_t *columns = json_pack("{si sO so sO so so}", "encoding", JP_PROFILE_ENCODING, "frames",
                                frames, "frameTypes", string_of(&types), "labelSets", label_sets,
                                "nodes", string_of(&nodes), "samples", string_of(&samples));
    return json_object_update_new(record, columns) != 0 || failed ? -ENOMEM : 0;
}

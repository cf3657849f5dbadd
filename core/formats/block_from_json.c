/* Apart from the writing side, since the agent links no JSON parser. */
#include "jvmpulse/formats/block_json.h"
#include "jvmpulse/formats/json.h"
#include "jvmpulse/formats/json_scan.h"

#include <errno.h>

const char *const jp_bulk_names[JP_BULK_FIELDS] = {"frames", "frameTypes", "nodes", "samples"};

struct jp_labels jp_labels_from_json(json_t *object, struct jp_buffer *pairs)
{
    pairs->size = 0;
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        jp_labels_put(pairs, key, json_string_value(value));
    return jp_labels_in(pairs);
}

void jp_block_read_header(const json_t *record, struct jp_block *out)
{
    const char *name = jp_field_text(record, "kind");
    const char *unit = jp_field_text(record, "unit");
    const struct jp_kind *declared = jp_kind_find(name);
    const struct jp_kind told = {.name = name ? name : "",
                                 .unit = unit ? unit : "count",
                                 .is_level = json_is_true(json_object_get(record, "level"))};
    jp_block_init(out, declared ? declared : &told);
    out->period = jp_field_integer(record, "period");
    out->start_millis = jp_field_integer(record, "startMillis");
    out->end_millis = jp_field_integer(record, "endMillis");
}

static int read_frames(struct jp_span array, struct jp_span letters, struct jp_block *block,
                       struct jp_error *error)
{
    if (!jp_json_take_mark(&array, '['))
        return jp_fail(error, -EINVAL, "a profile's frames and labelSets must be arrays");
    JP_AUTO_BUFFER struct jp_buffer types = {0};
    const bool has_types = jp_json_take_string(&letters, &types) && letters.size == 0;
    struct jp_buffer *entry = &block->scratch;
    size_t count = 0;
    for (; !jp_json_take_mark(&array, ']'); count++) {
        entry->size = 0;
        jp_buffer_append(entry, count < types.size ? &types.data[count] : "?", 1);
        if ((count > 0 && !jp_json_take_mark(&array, ',')) || !jp_json_take_string(&array, entry))
            return jp_fail(error, -EINVAL, "profile frame %zu is not a string", count);
        if (!entry->failed)
            jp_intern_append(&block->frames, entry->data, entry->size);
    }
    if (types.failed)
        return jp_fail(error, -ENOMEM, "out of memory");
    if (array.size > 0 || !has_types || count != types.size)
        return jp_fail(error, -EINVAL, "a profile's frameTypes must have a letter for each frame");
    return 0;
}

int jp_block_read_label_sets(const json_t *record, struct jp_block *block, struct jp_error *error)
{
    const json_t *sets = json_object_get(record, "labelSets");
    if (!json_is_array(sets))
        return jp_fail(error, -EINVAL, "a profile's frames and labelSets must be arrays");
    for (size_t i = 0; i < json_array_size(sets); i++) {
        if (!jp_is_label_set(json_array_get(sets, i)))
            return jp_fail(error, -EINVAL, "profile label set %zu is not an object of strings", i);
        const struct jp_labels set = jp_labels_from_json(json_array_get(sets, i), &block->scratch);
        jp_intern_append(&block->label_sets, set.size ? set.pairs : "", set.size);
        jp_buffer_append(&block->totals, &(struct jp_totals){0}, sizeof(struct jp_totals));
    }
    return jp_block_failed(block) ? jp_fail(error, -ENOMEM, "out of memory") : 0;
}

/* Reads `count` decimals of up to INT64_MAX, and moves the cursor past them. */
static bool read_numbers(const char **cursor, uint64_t *numbers, size_t count)
{
    const char *at = *cursor;
    for (size_t i = 0; i < count; i++) {
        const char *start = at;
        int64_t number = 0;
        for (; *at >= '0' && *at <= '9'; at++) {
            if (__builtin_mul_overflow(number, 10, &number) ||
                __builtin_add_overflow(number, *at - '0', &number))
                return false;
        }
        if (at == start || (*at != ' ' && *at != '\0'))
            return false;
        at += *at == ' ';
        numbers[i] = (uint64_t)number;
    }
    *cursor = at;
    return true;
}

/* The content of a field that is one string, in the block's scratch space; or NULL. */
static const char *read_text(struct jp_span field, struct jp_block *block)
{
    block->scratch.size = 0;
    if (!jp_json_take_string(&field, &block->scratch) || field.size > 0)
        return NULL;
    return block->scratch.size > 0 ? block->scratch.data : "";
}

static int fail_incomplete(struct jp_error *error)
{
    return jp_fail(error, -EINVAL, "a profile needs an encoding, nodes and samples");
}

static int read_nodes(struct jp_span field, struct jp_block *block, struct jp_error *error)
{
    const char *text = read_text(field, block);
    for (size_t number = 1; text && *text; number++) {
        uint64_t value[3];
        if (!read_numbers(&text, value, JP_COUNT(value)) || value[2] > UINT32_MAX)
            return jp_fail(error, -EINVAL, "profile node %zu is not three numbers in range",
                           number);
        if (value[0] == 0 || value[0] > number || value[1] >= block->frames.count)
            return jp_fail(error, -EINVAL, "profile node %zu has no such parent or frame", number);
        const struct jp_node node = {(uint32_t)(number - value[0]), (uint32_t)value[1],
                                     (uint32_t)value[2]};
        jp_intern_append(&block->nodes, &node, sizeof(node));
    }
    return text ? 0 : fail_incomplete(error);
}

static int read_samples(struct jp_span field, bool with_stacks, struct jp_block *block,
                        struct jp_error *error)
{
    const char *text = read_text(field, block);
    for (size_t number = 0; text && *text && !block->totals.failed; number++) {
        uint64_t value[4];
        if (!read_numbers(&text, value, JP_COUNT(value)))
            return jp_fail(error, -EINVAL, "profile sample %zu is not four numbers in range",
                           number);
        if ((with_stacks && value[0] >= block->nodes.count) || value[1] >= block->label_sets.count)
            return jp_fail(error, -EINVAL, "profile sample %zu has no such node or label set",
                           number);
        const struct jp_sample sample = {(uint32_t)value[0], (uint32_t)value[1], value[2],
                                         value[3]};
        jp_totals_add(jp_block_totals(block, sample.label_set), &sample);
        if (with_stacks)
            jp_intern_append(&block->samples, &sample, sizeof(sample));
    }
    return text ? 0 : fail_incomplete(error);
}

int jp_block_read_columns(const json_t *record, const struct jp_span bulk[JP_BULK_FIELDS],
                          enum jp_columns columns, struct jp_block *block, struct jp_error *error)
{
    const int64_t encoding = jp_field_integer(record, "encoding");
    if (encoding > JP_PROFILE_ENCODING)
        return jp_fail(error, -ENOTSUP, "profile encoding %lld needs a newer jvmpulse",
                       (long long)encoding);
    if (encoding != JP_PROFILE_ENCODING || !bulk[JP_BULK_NODES].data || !bulk[JP_BULK_SAMPLES].data)
        return fail_incomplete(error);
    const bool with_stacks = columns == JP_COLUMNS_ALL;
    int result = jp_block_read_label_sets(record, block, error);
    if (result == 0 && with_stacks)
        result = read_frames(bulk[JP_BULK_FRAMES], bulk[JP_BULK_FRAME_TYPES], block, error);
    if (result == 0 && with_stacks)
        result = read_nodes(bulk[JP_BULK_NODES], block, error);
    if (result == 0)
        result = read_samples(bulk[JP_BULK_SAMPLES], with_stacks, block, error);
    if (jp_block_failed(block))
        return jp_fail(error, -ENOMEM, "out of memory");
    jp_buffer_free(&block->scratch);
    return result;
}

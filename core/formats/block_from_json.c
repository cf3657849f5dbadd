/* Apart from the writing side, since the agent links no JSON parser. */
#include "jvmpulse/formats/block_json.h"
#include "jvmpulse/formats/json.h"
#include "jvmpulse/formats/json_scan.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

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
    jp_buffer_reserve(&block->frames.entries, array.size);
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

/* The rare case of read_number(). */
static const char *read_long_number(const char *at, uint64_t *out)
{
    int64_t number = 0;
    for (; *at >= '0' && *at <= '9'; at++) {
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *at - '0', &number))
            return NULL;
    }
    *out = (uint64_t)number;
    return at;
}

/*
 * Reads a decimal of up to INT64_MAX, and returns its end, or NULL. A loop over the digits would
 * mispredict most numbers' ends, so this takes 8 bytes at once, which must be readable: it finds
 * the first that is no digit, shifts the rest out, and joins neighbours into pairs, fours and all.
 */
static inline const char *read_number(const char *at, uint64_t *out)
{
    uint64_t word;
    memcpy(&word, at, sizeof(word));
    word = le64toh(word) ^ JP_EACH_BYTE('0');
    const uint64_t others = (word | (word + JP_EACH_BYTE(0x80 - 10))) & JP_EACH_BYTE(0x80);
    if (others == 0)
        return read_long_number(at, out);
    const int digits = __builtin_ctzll(others) / 8;
    if (digits == 0)
        return NULL;
    word <<= 64 - 8 * digits;
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00FF00FF00FF00FF);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000FFFF0000FFFF);
    *out = (word * 10000 + (word >> 32)) & UINT32_MAX;
    return at + digits;
}

/* Reads `count` decimals, and moves the cursor past them. */
static inline bool read_numbers(const char **cursor, uint64_t *numbers, size_t count)
{
    const char *at = *cursor;
    for (size_t i = 0; i < count; i++) {
        at = read_number(at, &numbers[i]);
        if (!at || (*at != ' ' && (*at != '\0' || i + 1 < count)))
            return false;
        at++;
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
    /* For the readers of numbers, which step over the NUL and look ahead. */
    jp_buffer_append(&block->scratch, &(uint64_t){0}, sizeof(uint64_t));
    return block->scratch.failed ? NULL : block->scratch.data;
}

static int fail_incomplete(struct jp_error *error)
{
    return jp_fail(error, -EINVAL, "a profile needs an encoding, nodes and samples");
}

static int read_nodes(struct jp_span field, struct jp_block *block, struct jp_error *error)
{
    const char *text = read_text(field, block);
    /* A node takes about as many bytes as its text. */
    jp_buffer_reserve(&block->nodes.entries, field.size + field.size / 2);
    for (size_t number = 1; text && *text; number++) {
        uint64_t value[3];
        if (!read_numbers(&text, value, JP_COUNT(value)) || value[2] > UINT32_MAX)
            return jp_fail(error, -EINVAL, "profile node %zu is not three numbers in range",
                           number);
        if (value[0] == 0 || value[0] > number || value[1] >= block->frames.count)
            return jp_fail(error, -EINVAL, "profile node %zu has no such parent or frame", number);
        struct jp_node *node = jp_intern_extend(&block->nodes, 1);
        if (!node)
            break;
        *node =
            (struct jp_node){(uint32_t)(number - value[0]), (uint32_t)value[1], (uint32_t)value[2]};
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

int jp_block_from_json(const json_t *record, struct jp_block *out, struct jp_error *error)
{
    jp_block_read_header(record, out);
    char *texts[JP_BULK_FIELDS];
    struct jp_span bulk[JP_BULK_FIELDS];
    int result = 0;
    for (size_t i = 0; i < JP_BULK_FIELDS; i++) {
        const json_t *field = json_object_get(record, jp_bulk_names[i]);
        texts[i] = field ? json_dumps(field, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
        bulk[i] = (struct jp_span){texts[i], texts[i] ? strlen(texts[i]) : 0};
        if (field && !texts[i])
            result = jp_fail(error, -ENOMEM, "out of memory");
    }
    if (result == 0)
        result = jp_block_read_columns(record, bulk, JP_COLUMNS_ALL, out, error);
    for (size_t i = 0; i < JP_BULK_FIELDS; i++)
        free(texts[i]);
    return result;
}

#include "jvmpulse/profile_decode.h"

#include <errno.h>
#include <string.h>

/* An upper bound on the entries in a string, where each number takes a digit and a space. */
static size_t most_entries(const char *text, size_t numbers_each)
{
    return (strlen(text) + 1) / (2 * numbers_each);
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

static int decode_tables(const json_t *record, struct jp_decoded_profile *out,
                         struct jp_error *error)
{
    out->frames = json_object_get(record, "frames");
    out->frame_types = jp_field_text(record, "frameTypes");
    out->label_sets = json_object_get(record, "labelSets");
    if (!json_is_array(out->frames) || !json_is_array(out->label_sets))
        return jp_fail(error, -EINVAL, "a profile's frames and labelSets must be arrays");
    if (!out->frame_types || strlen(out->frame_types) != json_array_size(out->frames))
        return jp_fail(error, -EINVAL, "a profile's frameTypes must have a letter for each frame");
    size_t i;
    json_t *entry;
    json_array_foreach (out->frames, i, entry) {
        if (!json_is_string(entry))
            return jp_fail(error, -EINVAL, "profile frame %zu is not a string", i);
    }
    json_array_foreach (out->label_sets, i, entry) {
        if (!jp_is_label_set(entry))
            return jp_fail(error, -EINVAL, "profile label set %zu is not an object of strings", i);
    }
    return 0;
}

static int decode_nodes(const char *text, struct jp_decoded_profile *out, struct jp_error *error)
{
    out->nodes = malloc((most_entries(text, 3) + 1) * sizeof(*out->nodes));
    if (!out->nodes)
        return jp_fail(error, -ENOMEM, "out of memory");
    out->nodes[JP_PROFILE_ROOT] = (struct jp_profile_node){0};
    const size_t frame_count = json_array_size(out->frames);
    for (out->node_count = 1; *text; out->node_count++) {
        const size_t node = out->node_count;
        uint64_t field[3];
        if (!read_numbers(&text, field, JP_COUNT(field)) || field[2] > UINT32_MAX)
            return jp_fail(error, -EINVAL, "profile node %zu is not three numbers in range", node);
        if (field[0] == 0 || field[0] > node || field[1] >= frame_count)
            return jp_fail(error, -EINVAL, "profile node %zu has no such parent or frame", node);
        out->nodes[node] = (struct jp_profile_node){(uint32_t)(node - field[0]), (uint32_t)field[1],
                                                    (uint32_t)field[2]};
    }
    return 0;
}

static int decode_samples(const char *text, struct jp_decoded_profile *out, struct jp_error *error)
{
    out->samples = malloc((most_entries(text, 4) + 1) * sizeof(*out->samples));
    if (!out->samples)
        return jp_fail(error, -ENOMEM, "out of memory");
    for (; *text; out->sample_count++) {
        const size_t sample = out->sample_count;
        uint64_t field[4];
        if (!read_numbers(&text, field, JP_COUNT(field)))
            return jp_fail(error, -EINVAL, "profile sample %zu is not four numbers in range",
                           sample);
        if (field[0] >= out->node_count || field[1] >= json_array_size(out->label_sets))
            return jp_fail(error, -EINVAL, "profile sample %zu has no such node or label set",
                           sample);
        out->samples[sample] =
            (struct jp_profile_sample){(uint32_t)field[0], (uint32_t)field[1], field[2], field[3]};
    }
    return 0;
}

int jp_profile_decode(const json_t *record, struct jp_decoded_profile *out, struct jp_error *error)
{
    *out = (struct jp_decoded_profile){0};
    const int64_t encoding = jp_field_integer(record, "encoding");
    if (encoding > JP_PROFILE_ENCODING)
        return jp_fail(error, -ENOTSUP, "profile encoding %lld needs a newer jvmpulse",
                       (long long)encoding);
    const char *nodes = jp_field_text(record, "nodes");
    const char *samples = jp_field_text(record, "samples");
    if (encoding != JP_PROFILE_ENCODING || !nodes || !samples)
        return jp_fail(error, -EINVAL, "a profile needs an encoding, nodes and samples");
    int result = decode_tables(record, out, error);
    if (result == 0)
        result = decode_nodes(nodes, out, error);
    return result == 0 ? decode_samples(samples, out, error) : result;
}

void jp_decoded_profile_free(struct jp_decoded_profile *profile)
{
    free(profile->nodes);
    free(profile->samples);
    *profile = (struct jp_decoded_profile){0};
}

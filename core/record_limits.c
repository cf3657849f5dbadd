#include "jvmpulse/record_limits.h"

#include "jvmpulse/profile_decode.h"

#include <errno.h>
#include <string.h>

/* What jansson allocates for a member of an object, and for an empty object. */
#define VALUE_BYTES 128
#define CONTAINER_BYTES 224

/* Returns the position of the closing quote, or `size` if there is none. */
static size_t skip_string(const char *text, size_t size, size_t opening)
{
    for (size_t at = opening + 1; at < size; at++) {
        const char *quote = memchr(text + at, '"', size - at);
        if (!quote)
            break;
        at = (size_t)(quote - text);
        size_t backslashes = 0;
        while (text[at - 1 - backslashes] == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return at;
    }
    return size;
}

struct jp_json_extent jp_json_measure(const char *text, size_t size)
{
    struct jp_json_extent extent = {.values = 1};
    size_t depth = 0;
    bool just_opened = false;
    for (size_t at = 0; at < size; at++) {
        const char c = text[at];
        if ((unsigned char)c <= ' ')
            continue;
        const bool closes = c == ']' || c == '}';
        extent.values += c == ',' || (just_opened && !closes);
        just_opened = c == '[' || c == '{';
        if (just_opened) {
            depth++;
            extent.containers++;
            extent.nesting = JP_MAX(extent.nesting, depth);
        } else if (closes && depth > 0) {
            depth--;
        } else if (c == '"') {
            at = skip_string(text, size, at);
        }
    }
    extent.footprint = size + extent.values * VALUE_BYTES + extent.containers * CONTAINER_BYTES;
    return extent;
}

int jp_limit_json(const struct jp_json_extent *extent, struct jp_error *error)
{
    if (extent->nesting > JP_MAX_NESTING)
        return jp_fail(error, -EINVAL, "the JSON is over the limit of %d on nesting depth",
                       JP_MAX_NESTING);
    if (extent->containers > JP_MAX_CONTAINERS)
        return jp_fail(error, -E2BIG, "the record is over the limit of %d arrays and objects",
                       JP_MAX_CONTAINERS);
    if (extent->values > JP_MAX_VALUES)
        return jp_fail(error, -E2BIG, "the record is over the limit of %d JSON values",
                       JP_MAX_VALUES);
    return 0;
}

int jp_limit_labels(json_t *labels, size_t max_bytes, struct jp_error *error)
{
    if (json_object_size(labels) > JP_MAX_LABELS)
        return jp_fail(error, -E2BIG, "a set of labels is over the limit of %d labels",
                       JP_MAX_LABELS);
    const char *key;
    json_t *value;
    json_object_foreach (labels, key, value) {
        if (strlen(key) + json_string_length(value) > max_bytes)
            return jp_fail(error, -E2BIG, "a label is over the limit of %zu KiB", max_bytes >> 10);
    }
    return 0;
}

int jp_limit_depth(size_t depth, struct jp_error *error)
{
    if (depth <= JP_MAX_STACK_DEPTH)
        return 0;
    return jp_fail(error, -E2BIG, "a stack is over the limit of %d frames", JP_MAX_STACK_DEPTH);
}

int jp_limit_frame(size_t bytes, struct jp_error *error)
{
    if (bytes <= JP_MAX_FRAME_BYTES)
        return 0;
    return jp_fail(error, -E2BIG, "a frame's name is over the limit of %zu KiB",
                   JP_MAX_FRAME_BYTES >> 10);
}

static int limit_stacks(const struct jp_decoded_profile *profile, struct jp_error *error)
{
    JP_AUTO_FREE uint32_t *depths = calloc(profile->node_count, sizeof(*depths));
    if (!depths)
        return jp_fail(error, -ENOMEM, "out of memory");
    uint32_t deepest = 0;
    for (size_t node = 1; node < profile->node_count; node++) {
        depths[node] = depths[profile->nodes[node].parent] + 1;
        deepest = JP_MAX(deepest, depths[node]);
    }
    return jp_limit_depth(deepest, error);
}

int jp_limit_profile(const struct jp_decoded_profile *profile, struct jp_error *error)
{
    int result = limit_stacks(profile, error);
    for (size_t i = 0; i < json_array_size(profile->frames) && result == 0; i++)
        result = jp_limit_frame(json_string_length(json_array_get(profile->frames, i)), error);
    for (size_t i = 0; i < json_array_size(profile->label_sets) && result == 0; i++)
        result = jp_limit_labels(json_array_get(profile->label_sets, i), JP_MAX_SAMPLE_LABEL_BYTES,
                                 error);
    return result;
}

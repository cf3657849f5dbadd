/* Changed bytes are seldom still JSON, and would leave the code behind the JSON parser untried. */
#include "input.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"

#include <string.h>

#define TEXT_ROOM 64

static size_t below(size_t limit, unsigned *seed)
{
    return (size_t)rand_r(seed) % limit;
}

static json_t *extreme_number(unsigned *seed)
{
    static const json_int_t numbers[] = {
        0, 1, -1, 20, INT32_MAX, INT32_MIN, UINT32_MAX, 253402300799999, INT64_MAX, INT64_MIN,
    };
    return json_integer(numbers[below(JP_COUNT(numbers), seed)]);
}

static json_t *of_any_type(unsigned *seed)
{
    static const char *const values[] = {
        "null", "true", "\"\"", "[]", "{}", "[{}]", "[null]", "0.5", "-1e308", "1e308", "\"x\"",
    };
    return json_loads(values[below(JP_COUNT(values), seed)], JSON_DECODE_ANY, NULL);
}

/* Profiles keep their numbers in strings, with spaces between them. */
static json_t *with_extreme_word(const char *text, unsigned *seed)
{
    const size_t at = below(strlen(text) + 1, seed);
    const char *space = memrchr(text, ' ', at);
    json_auto_t *number = extreme_number(seed);
    return json_sprintf("%.*s%" JSON_INTEGER_FORMAT "%s", space ? (int)(space - text) + 1 : 0, text,
                        json_integer_value(number), strchrnul(text + at, ' '));
}

static json_t *changed_text(const json_t *value, unsigned *seed)
{
    if (below(3, seed) == 0)
        return with_extreme_word(json_string_value(value), seed);
    const size_t size = json_string_length(value);
    JP_AUTO_FREE char *text = memcpy(malloc(size + TEXT_ROOM), json_string_value(value), size);
    return jp_json_text(text, LLVMFuzzerMutate((uint8_t *)text, size, size + TEXT_ROOM));
}

static json_t *changed(json_t *value, unsigned *seed);

static void change_member(json_t *object, unsigned *seed)
{
    void *member = json_object_iter(object);
    for (size_t skip = below(json_object_size(object), seed); skip > 0; skip--)
        member = json_object_iter_next(object, member);
    if (below(10, seed) == 0)
        json_object_del(object, json_object_iter_key(member));
    else
        json_object_iter_set_new(object, member, changed(json_object_iter_value(member), seed));
}

static void change_element(json_t *array, unsigned *seed)
{
    const size_t index = below(json_array_size(array), seed);
    if (below(10, seed) == 0)
        json_array_append_new(array, json_deep_copy(json_array_get(array, index)));
    else
        json_array_set_new(array, index, changed(json_array_get(array, index), seed));
}

static json_t *changed(json_t *value, unsigned *seed)
{
    if (below(10, seed) == 0)
        return of_any_type(seed);
    if (json_is_string(value))
        return changed_text(value, seed);
    if (json_object_size(value) > 0)
        change_member(value, seed);
    else if (json_array_size(value) > 0)
        change_element(value, seed);
    else
        return extreme_number(seed);
    return json_incref(value);
}

size_t mutate_json_lines(uint8_t *bytes, size_t size, size_t capacity, size_t start, unsigned seed)
{
    if (start == size || below(5, &seed) == 0)
        return mutate_range(bytes, size, capacity, start, size);
    size_t first = start + below(size - start, &seed);
    while (first > start && bytes[first - 1] != '\n')
        first--;
    const uint8_t *newline = memchr(bytes + first, '\n', size - first);
    const size_t end = newline ? (size_t)(newline - bytes) : size;

    json_auto_t *before = json_loadb((char *)bytes + first, end - first, 0, NULL);
    json_auto_t *after = before ? changed(before, &seed) : NULL;
    JP_AUTO_FREE char *line = json_dumps(after, JSON_COMPACT | JSON_ENCODE_ANY);
    const size_t length = line ? strlen(line) : 0;
    if (!line || first + length + size - end > capacity)
        return mutate_range(bytes, size, capacity, start, size);
    memmove(bytes + first + length, bytes + end, size - end);
    memcpy(bytes + first, line, length);
    return first + length + size - end;
}

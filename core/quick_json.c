/* Only structure, plain strings and small numbers are read here. Jansson judges all the rest. */
#include "jvmpulse/quick_json.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MAX_NESTING 16
#define MAX_DIGITS 18
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

struct cursor {
    const char *at;
    const char *end;
};

static char peek(struct cursor *in)
{
    while (in->at < in->end && *in->at == ' ')
        in->at++;
    if (in->at == in->end)
        return '\0';
    return *in->at;
}

static bool take(struct cursor *in, char expected)
{
    const bool found = peek(in) == expected;
    in->at += found;
    return found;
}

/* Whether it is ASCII without controls and backslashes. Subtracting sets a lower byte's top bit. */
static bool is_plain(const char *text, size_t size)
{
    uint64_t tops = 0;
    size_t at = 0;
    for (uint64_t word; size - at >= sizeof(word); at += sizeof(word)) {
        memcpy(&word, text + at, sizeof(word));
        tops |= word | (word - EACH_BYTE(' ')) | ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1));
    }
    for (; at < size; at++) {
        const unsigned char byte = (unsigned char)text[at];
        tops |= byte < ' ' || byte == '\\' ? 0x80 : byte;
    }
    return (tops & EACH_BYTE(0x80)) == 0;
}

static json_t *delegate(struct cursor *in, size_t size)
{
    in->at += size;
    return json_loadb(in->at - size, size, JSON_DECODE_ANY, NULL);
}

static json_t *read_string(struct cursor *in)
{
    const char *first = in->at + 1;
    const size_t available = (size_t)(in->end - first);
    const char *quote = memchr(first, '"', available);
    if (quote && is_plain(first, (size_t)(quote - first))) {
        in->at = quote + 1;
        return json_stringn_nocheck(first, (size_t)(quote - first));
    }
    size_t size = 0;
    while (size < available && first[size] != '"')
        size += first[size] == '\\' ? 2 : 1;
    return size < available ? delegate(in, size + 2) : NULL;
}

static json_t *read_word(struct cursor *in)
{
    size_t size = 0;
    uint64_t number = 0;
    bool is_digits = true;
    for (const char *at = in->at; at < in->end && !strchr(",]} ", *at); at++, size++) {
        is_digits = is_digits && *at >= '0' && *at <= '9';
        number = number * 10 + (uint64_t)(*at - '0');
    }
    if (size == 0)
        return NULL;
    if (!is_digits || size > MAX_DIGITS || (size > 1 && *in->at == '0'))
        return delegate(in, size);
    in->at += size;
    return json_integer((json_int_t)number);
}

static json_t *read_value(struct cursor *in, int nesting);

// NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it.
static bool read_member(struct cursor *in, json_t *container, int nesting)
{
    if (json_is_array(container))
        return json_array_append_new(container, read_value(in, nesting)) == 0;
    json_auto_t *key = peek(in) == '"' ? read_string(in) : NULL;
    return key && take(in, ':') &&
           json_object_set_new_nocheck(container, json_string_value(key),
                                       read_value(in, nesting)) == 0;
}

static json_t *read_value(struct cursor *in, int nesting)
{
    if (peek(in) == '"')
        return read_string(in);
    const bool is_array = take(in, '[');
    if (!is_array && !take(in, '{'))
        return read_word(in);
    json_auto_t *container = is_array ? json_array() : json_object();
    const char closing = is_array ? ']' : '}';
    if (!container || nesting == MAX_NESTING)
        return NULL;
    if (take(in, closing))
        return json_incref(container);
    do {
        if (!read_member(in, container, nesting + 1))
            return NULL;
    } while (take(in, ','));
    return take(in, closing) ? json_incref(container) : NULL;
}
// NOLINTEND(misc-no-recursion)

json_t *jp_json_load(const char *text, size_t size, json_error_t *error)
{
    if (size > 0 && text[0] == '{') {
        struct cursor in = {text, text + size};
        json_t *json = read_value(&in, 0);
        while (in.at < in.end && (*in.at == '\n' || *in.at == '\r'))
            in.at++;
        if (json && in.at == in.end)
            return json;
        json_decref(json);
    }
    return json_loadb(text, size, 0, error);
}

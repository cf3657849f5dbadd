#include "jvmpulse/formats/json_scan.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

/* What jansson allocates for a member of an object, and for an empty object. */
#define VALUE_BYTES 128
#define CONTAINER_BYTES 224

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static struct jp_span trim(const char *text, size_t size)
{
    for (; size > 0 && is_space(*text); size--)
        text++;
    while (size > 0 && is_space(text[size - 1]))
        size--;
    return (struct jp_span){text, size};
}

/* Returns the position of the closing quote, or the text's size if there is none. */
static size_t skip_string(struct jp_span text, size_t opening)
{
    for (size_t at = opening + 1; at < text.size; at++) {
        const char *quote = memchr(text.data + at, '"', text.size - at);
        if (!quote)
            break;
        at = (size_t)(quote - text.data);
        size_t backslashes = 0;
        while (text.data[at - 1 - backslashes] == '\\')
            backslashes++;
        if (backslashes % 2 == 0)
            return at;
    }
    return text.size;
}

/* Whether the key is this name of ASCII letters, any of which JSON may write as an escape. */
static bool spells(struct jp_span key, const char *name)
{
    size_t at = 0;
    for (; *name && at < key.size; name++) {
        if (key.data[at] == *name) {
            at++;
            continue;
        }
        char escape[sizeof("\\u00XX")];
        const size_t size = sizeof(escape) - 1;
        if (key.data[at] != '\\' || key.size - at < size)
            return false;
        (void)snprintf(escape, sizeof(escape), "\\u%04x", (unsigned char)*name);
        if (strncasecmp(key.data + at, escape, size) != 0)
            return false;
        at += size;
    }
    return !*name && at == key.size;
}

static struct jp_span *find_value(struct jp_span key, const char *const *names, size_t count,
                                  struct jp_span *values)
{
    for (size_t i = 0; i < count; i++)
        if (spells(key, names[i]))
            return &values[i];
    return NULL;
}

struct jp_json_extent jp_json_measure(struct jp_span text, const char *const *names, size_t count,
                                      struct jp_span *values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (struct jp_span){0};
    struct jp_json_extent extent = {.values = 1};
    struct jp_span string = {"", 0}; /* The latest; before a colon, it is a key. */
    struct jp_span *wanted = NULL;   /* Of the member that is being passed. */
    size_t value_start = 0;
    size_t depth = 0;
    bool just_opened = false;
    for (size_t at = 0; at < text.size; at++) {
        const char c = text.data[at];
        if ((unsigned char)c <= ' ')
            continue;
        const bool closes = c == ']' || c == '}';
        if (depth == 1 && wanted && (closes || c == ',')) {
            *wanted = trim(text.data + value_start, at - value_start);
            wanted = NULL;
        }
        extent.values += c == ',' || (just_opened && !closes);
        just_opened = c == '[' || c == '{';
        if (just_opened) {
            depth++;
            extent.containers++;
            extent.nesting = JP_MAX(extent.nesting, depth);
        } else if (closes && depth > 0) {
            depth--;
        } else if (c == '"') {
            const size_t opening = at;
            at = skip_string(text, opening);
            string = (struct jp_span){text.data + opening + 1, at - opening - 1};
        } else if (c == ':' && depth == 1) {
            wanted = find_value(string, names, count, values);
            value_start = at + 1;
        } else if (c == '\\') {
            /*
             * This is not JSON. Where a line was cut within a string and another record follows,
             * its escaped quote would end that string, and the two would pass for one record.
             */
            wanted = NULL;
        }
    }
    extent.footprint =
        text.size + extent.values * VALUE_BYTES + extent.containers * CONTAINER_BYTES;
    return extent;
}

bool jp_json_take_mark(struct jp_span *text, char mark)
{
    if (text->size == 0 || text->data[0] != mark)
        return false;
    *text = trim(text->data + 1, text->size - 1);
    return true;
}

/* Whether it is ASCII without controls and backslashes. Subtracting sets a lower byte's top bit. */
static bool stands_for_itself(const char *text, size_t size)
{
    uint64_t tops = 0;
    size_t at = 0;
    for (uint64_t word; size - at >= sizeof(word); at += sizeof(word)) {
        memcpy(&word, text + at, sizeof(word));
        tops |= word | (word - JP_EACH_BYTE(' ')) | ((word ^ JP_EACH_BYTE('\\')) - JP_EACH_BYTE(1));
    }
    for (; at < size; at++) {
        const unsigned char byte = (unsigned char)text[at];
        tops |= byte < ' ' || byte == '\\' ? 0x80 : byte;
    }
    return (tops & JP_EACH_BYTE(0x80)) == 0;
}

bool jp_json_take_string(struct jp_span *text, struct jp_buffer *out)
{
    const char *opening = text->data;
    const size_t closing = text->size > 0 && *opening == '"' ? skip_string(*text, 0) : text->size;
    if (closing == text->size)
        return false;
    *text = trim(opening + closing + 1, text->size - closing - 1);
    if (stands_for_itself(opening + 1, closing - 1)) {
        jp_buffer_append(out, opening + 1, closing - 1);
        return true;
    }
    json_auto_t *string = json_loadb(opening, closing + 1, JSON_DECODE_ANY, NULL);
    if (string)
        jp_buffer_append(out, json_string_value(string), json_string_length(string));
    return string != NULL;
}

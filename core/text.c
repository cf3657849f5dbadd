#include "jvmpulse/text.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/buffer.h"

#include <errno.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    REPLACEMENT = 0xFFFD,
    HIGH_SURROGATE = 0xD800,
    LOW_SURROGATE = 0xDC00,
    AFTER_SURROGATES = 0xE000,
    LAST_CODE_POINT = 0x10FFFF,
};

/* Reads one sequence, which may be a surrogate, and returns its length. */
static size_t decode_sequence(const unsigned char *bytes, size_t size, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 1, 0x80, 0x800, 0x10000};
    const unsigned char lead = bytes[0];
    const size_t length = lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    *code = REPLACEMENT;
    if ((lead & 0xC0) == 0x80 || lead > 0xF4 || length > size)
        return 1;

    uint32_t value = length == 1 ? lead : lead & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 1;
        value = value << 6 | (bytes[i] & 0x3FU);
    }
    if (value >= smallest[length] && value <= LAST_CODE_POINT)
        *code = value;
    return length;
}

/* Reads one character, joining the surrogate pairs of modified UTF-8. */
static size_t decode(const unsigned char *bytes, size_t size, uint32_t *code)
{
    const size_t length = decode_sequence(bytes, size, code);
    if (*code < HIGH_SURROGATE || *code >= AFTER_SURROGATES)
        return length;

    const uint32_t high = *code;
    *code = REPLACEMENT;
    if (high >= LOW_SURROGATE || length == size)
        return length;
    uint32_t low;
    const size_t low_length = decode_sequence(bytes + length, size - length, &low);
    if (low < LOW_SURROGATE || low >= AFTER_SURROGATES)
        return length;
    *code = 0x10000 + ((high - HIGH_SURROGATE) << 10) + (low - LOW_SURROGATE);
    return length + low_length;
}

static void put_utf8(struct jp_buffer *out, uint32_t code)
{
    static const unsigned char leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
    const size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    unsigned char bytes[4];
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        bytes[i] = (unsigned char)(0x80 | (code & 0x3F));
    bytes[0] = (unsigned char)(leads[length] | code);
    jp_buffer_append(out, bytes, length);
}

void jp_buffer_put_utf8(struct jp_buffer *buffer, const char *bytes, size_t size)
{
    const unsigned char *in = (const unsigned char *)bytes;
    size_t at = 0;
    while (at < size && in[at] > 0 && in[at] < 0x80)
        at++;
    jp_buffer_append(buffer, bytes, at);
    while (at < size) {
        uint32_t code;
        at += decode(in + at, size - at, &code);
        put_utf8(buffer, code);
    }
}

json_t *jp_json_text(const char *bytes, size_t size)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    jp_buffer_put_utf8(&text, bytes, size);
    return text.failed ? NULL : json_stringn_nocheck(text.data, text.size);
}

json_t *jp_json_cstring(const char *text)
{
    return jp_json_text(text, text ? strlen(text) : 0);
}

char *jp_trim(char *text)
{
    while (jp_is_space(*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && jp_is_space(text[length - 1]))
        text[--length] = '\0';
    return text;
}

/* Files that were joined may have a mark on any line. */
static size_t mark_size(const char *line, size_t size)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);
    return size >= mark && memcmp(line, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
}

char *jp_cut_line(char **rest)
{
    char *line = *rest;
    char *end = line + strcspn(line, "\r\n");
    *rest = *end ? end + 1 + (end[0] == '\r' && end[1] == '\n') : NULL;
    *end = '\0';
    return line + mark_size(line, (size_t)(end - line));
}

struct jp_span jp_line_content(const char *line, size_t size)
{
    size_t first = mark_size(line, size);
    while (first < size && jp_is_space(line[first]))
        first++;
    while (size > first && jp_is_space(line[size - 1]))
        size--;
    return (struct jp_span){line + first, size - first};
}

struct unit {
    const char *names[5];
    int64_t factor;
};

/* Returns the factor of the unit that `text` names, or 0. */
static int64_t find_factor(const char *text, const struct unit *units, size_t count)
{
    char name[16] = {0};
    for (size_t length = 0; *text; text++) {
        if (length == 0 && jp_is_space(*text))
            continue;
        if (length == sizeof(name) - 1)
            return 0;
        name[length++] = jp_to_lower(*text);
    }
    jp_trim(name);
    for (const struct unit *unit = units; unit < units + count; unit++)
        for (size_t i = 0; i < JP_COUNT(unit->names) && unit->names[i]; i++)
            if (strcmp(name, unit->names[i]) == 0)
                return unit->factor;
    return 0;
}

static int parse_quantity(const char *text, const struct unit *units, size_t count, int64_t *out)
{
    while (jp_is_space(*text))
        text++;
    if (!jp_is_digit(text[text[0] == '.']))
        return -EINVAL;

    int64_t whole = 0;
    bool overflow = false;
    for (; jp_is_digit(*text); text++)
        overflow |= __builtin_mul_overflow(whole, 10, &whole) ||
                    __builtin_add_overflow(whole, *text - '0', &whole);
    int64_t fraction = 0;
    int64_t divisor = 1;
    if (*text == '.')
        for (text++; jp_is_digit(*text); text++)
            if (divisor < INT64_MAX / 10) {
                fraction = fraction * 10 + (*text - '0');
                divisor *= 10;
            }

    const int64_t factor = find_factor(text, units, count);
    if (factor == 0)
        return -EINVAL;
    const __int128 value = (__int128)whole * factor + (__int128)fraction * factor / divisor;
    if (overflow || value > INT64_MAX)
        return -ERANGE;
    *out = (int64_t)value;
    return 0;
}

int jp_parse_duration(const char *text, int64_t *nanos)
{
    static const struct unit units[] = {
        {{"ns"}, 1},
        {{"us", "\u00b5s"}, 1000},
        {{"ms", "millis", "millisecond", "milliseconds"}, 1000000},
        {{"s", "sec", "secs", "second", "seconds"}, INT64_C(1000000000)},
        {{"m", "min", "mins", "minute", "minutes"}, INT64_C(1000000000) * 60},
        {{"h", "hr", "hour", "hours"}, INT64_C(1000000000) * 3600},
        {{"d", "day", "days"}, INT64_C(1000000000) * 86400},
        {{"w", "week", "weeks"}, INT64_C(1000000000) * 86400 * 7},
    };
    /* Zero alone needs no unit. */
    return parse_quantity(strcmp(text, "0") == 0 ? "0s" : text, units, JP_COUNT(units), nanos);
}

int jp_parse_size(const char *text, int64_t *bytes)
{
    static const struct unit units[] = {
        {{"", "b"}, 1},
        {{"k", "kb", "ki", "kib"}, INT64_C(1) << 10},
        {{"m", "mb", "mi", "mib"}, INT64_C(1) << 20},
        {{"g", "gb", "gi", "gib"}, INT64_C(1) << 30},
        {{"t", "tb", "ti", "tib"}, INT64_C(1) << 40},
    };
    return parse_quantity(text, units, JP_COUNT(units), bytes);
}

int jp_parse_percent(const char *text, int64_t *hundredths)
{
    static const struct unit units[] = {{{"%"}, 100}};
    return parse_quantity(text, units, JP_COUNT(units), hundredths);
}

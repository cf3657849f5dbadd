#include "render/json_writer.h"

#include "support/message.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static void put(const struct json_writer *writer, char byte)
{
    fputc_unlocked(byte, writer->out);
}

/* Writes one byte of a string, or one escaped character. Returns what follows. */
static const char *put_character(const struct json_writer *writer, const char *text)
{
    const size_t escaped = writer->in_html && *text == '<' ? 1 : control_size(text);
    if (escaped)
        fprintf(writer->out, "\\u%04x", (unsigned char)text[escaped - 1]);
    else
        put(writer, *text);
    return text + JP_MAX(escaped, 1);
}

/* Most text consists of these, which are written in bulk. */
static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '<';
}

static void put_string(const struct json_writer *writer, const char *text)
{
    put(writer, '"');
    for (;;) {
        const char *plain = text;
        while (is_plain(*text))
            text++;
        fwrite_unlocked(plain, 1, (size_t)(text - plain), writer->out);
        if (!*text)
            break;
        if (*text == '"' || *text == '\\')
            put(writer, '\\');
        text = put_character(writer, text);
    }
    put(writer, '"');
}

static void begin_value(struct json_writer *writer, const char *key)
{
    if (writer->after_value)
        put(writer, ',');
    writer->after_value = true;
    if (key) {
        put_string(writer, key);
        put(writer, ':');
    }
}

static void begin_container(struct json_writer *writer, const char *key, char bracket)
{
    begin_value(writer, key);
    put(writer, bracket);
    writer->after_value = false;
}

/* The enclosing container now has a value, whatever it had before: hence no stack is needed. */
static void end_container(struct json_writer *writer, char bracket)
{
    put(writer, bracket);
    writer->after_value = true;
}

void jw_object(struct json_writer *writer, const char *key)
{
    begin_container(writer, key, '{');
}

void jw_end_object(struct json_writer *writer)
{
    end_container(writer, '}');
}

void jw_array(struct json_writer *writer, const char *key)
{
    begin_container(writer, key, '[');
}

void jw_end_array(struct json_writer *writer)
{
    end_container(writer, ']');
}

void jw_row(struct json_writer *writer)
{
    fputs_unlocked(writer->after_value ? ",\n{" : "{", writer->out);
    writer->after_value = false;
}

void jw_finish(struct json_writer *writer)
{
    put(writer, '\n');
    writer->after_value = false;
}

void jw_string(struct json_writer *writer, const char *key, const char *text)
{
    begin_value(writer, key);
    put_string(writer, text);
}

/* Trees are mostly numbers, and this is several times faster than fprintf(). */
void jw_unsigned(struct json_writer *writer, const char *key, uint64_t number)
{
    char digits[20];
    size_t count = 0;
    do
        digits[count++] = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    begin_value(writer, key);
    while (count > 0)
        put(writer, digits[--count]);
}

void jw_signed(struct json_writer *writer, const char *key, int64_t number)
{
    begin_value(writer, key);
    fprintf(writer->out, "%" PRId64, number);
}

void jw_real(struct json_writer *writer, const char *key, double number)
{
    begin_value(writer, key);
    fprintf(writer->out, "%.15g", number);
}

void jw_bool(struct json_writer *writer, const char *key, bool value)
{
    jw_literal(writer, key, value ? "true" : "false");
}

void jw_literal(struct json_writer *writer, const char *key, const char *text)
{
    begin_value(writer, key);
    fputs_unlocked(text, writer->out);
}

/* jansson writes 0.1 with 17 digits. Use 15 where they give the same number. */
static const char *put_number(FILE *out, const char *text)
{
    const size_t size = strspn(text, "0123456789+-.eE");
    if (strspn(text, "0123456789") < size) {
        char shorter[32];
        const double value = strtod(text, NULL);
        snprintf(shorter, sizeof(shorter), "%.15g", value);
        if (strpbrk(shorter, ".e") && strtod(shorter, NULL) == value) {
            fputs(shorter, out);
            return text + size;
        }
    }
    fwrite(text, 1, size, out);
    return text + size;
}

void jw_encoded(struct json_writer *writer, const char *key, const char *text)
{
    begin_value(writer, key);
    bool in_string = false;
    while (*text) {
        if (!in_string && *text >= '0' && *text <= '9') {
            text = put_number(writer->out, text);
            continue;
        }
        if (*text == '"')
            in_string = !in_string;
        else if (*text == '\\')
            put(writer, *text++);
        text = put_character(writer, text);
    }
}

int jw_value(struct json_writer *writer, const char *key, const json_t *value)
{
    JP_AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    if (!text)
        return -ENOMEM;
    jw_encoded(writer, key, text);
    return 0;
}

int print_json_line(FILE *out, const json_t *value)
{
    struct json_writer writer = {.out = out};
    const int result = jw_value(&writer, NULL, value);
    jw_finish(&writer);
    return result;
}

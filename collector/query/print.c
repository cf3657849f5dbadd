#include "query/print.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

void print_csv_field(FILE *out, const char *text)
{
    const char first = text[strspn(text, " ")];
    const bool quoted = strpbrk(text, ",\"") != NULL;
    if (quoted)
        fputc('"', out);
    if (first && strchr("=+-@", first))
        fputc('\'', out);
    while (*text) {
        const size_t control = control_size(text);
        if (*text == '"')
            fputc('"', out);
        fputc(control ? '_' : *text, out);
        text += JP_MAX(control, 1);
    }
    if (quoted)
        fputc('"', out);
}

/* Prints one byte of a JSON string, or one escaped control character. Returns what follows. */
static const char *print_json_character(FILE *out, const char *text)
{
    const size_t control = control_size(text);
    if (control)
        fprintf(out, "\\u%04x", (unsigned char)text[control - 1]);
    else
        fputc_unlocked(*text, out);
    return text + JP_MAX(control, 1);
}

void print_json_string(FILE *out, const char *text)
{
    fputc('"', out);
    while (*text) {
        if (*text == '"' || *text == '\\')
            fputc('\\', out);
        text = print_json_character(out, text);
    }
    fputc('"', out);
}

/* jansson writes 0.1 with 17 digits. Use 15 where they give the same number. */
static const char *print_json_number(FILE *out, const char *text)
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

int print_json(FILE *out, const json_t *value)
{
    JP_AUTO_FREE char *dump = json_dumps(value, JSON_COMPACT);
    if (!dump)
        return -ENOMEM;
    bool in_string = false;
    for (const char *at = dump; *at;) {
        if (!in_string && *at >= '0' && *at <= '9') {
            at = print_json_number(out, at);
            continue;
        }
        if (*at == '"')
            in_string = !in_string;
        else if (*at == '\\')
            fputc(*at++, out);
        at = print_json_character(out, at);
    }
    return 0;
}

struct short_text format_time(int64_t epoch_millis)
{
    struct short_text result = {"?"};
    const time_t seconds = epoch_millis / 1000;
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

static struct short_text format_scaled(double value, double step, const char *const units[4])
{
    int unit = 0;
    for (; unit < 3 && value >= step; unit++)
        value /= step;
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.*f %s", unit > 0 ? 2 : 0, value, units[unit]);
    return result;
}

struct short_text format_nanos(double nanos)
{
    return format_scaled(nanos, 1000, (const char *const[]){"ns", "us", "ms", "s"});
}

struct short_text format_bytes(double bytes)
{
    return format_scaled(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB"});
}

struct short_text format_value(const char *unit, uint64_t value)
{
    if (strcmp(unit, "nanoseconds") == 0)
        return format_nanos((double)value);
    if (strcmp(unit, "bytes") == 0)
        return format_bytes((double)value);
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%" PRIu64, value);
    return result;
}

struct short_text format_share(uint64_t part, uint64_t whole)
{
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.1f%%",
             100.0 * (double)part / (double)JP_MAX(whole, 1));
    return result;
}

void table_add(struct table *table, const char *text)
{
    put_plain(&table->cells, text ? text : "-", "");
    jp_buffer_append(&table->cells, "", 1);
}

void table_add_number(struct table *table, uint64_t number)
{
    jp_buffer_put_decimal(&table->cells, number);
    jp_buffer_append(&table->cells, "", 1);
}

static int character_count(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

int table_finish(struct table *table, FILE *out)
{
    JP_AUTO_BUFFER struct jp_buffer cells = table->cells;
    table->cells = (struct jp_buffer){0};
    JP_AUTO_FREE int *widths = calloc(table->column_count, sizeof(*widths));
    if (!widths || cells.failed)
        return -ENOMEM;
    for (size_t at = 0, i = 0; at < cells.size; at += strlen(cells.data + at) + 1, i++) {
        int *width = &widths[i % table->column_count];
        *width = JP_MAX(*width, character_count(cells.data + at));
    }
    for (size_t at = 0, i = 0; at < cells.size; at += strlen(cells.data + at) + 1, i++) {
        const size_t column = i % table->column_count;
        const int padding = widths[column] - character_count(cells.data + at);
        const int before = table->alignment[column] == 'r' ? padding : 0;
        fprintf(out, "%*s%s", before, "", cells.data + at);
        if (column + 1 == table->column_count)
            fputc('\n', out);
        else
            fprintf(out, "%*s", padding - before + 2, "");
    }
    return 0;
}

#include "render/table.h"

#include "support/message.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

void table_add(struct table *table, const char *text)
{
    put_plain(&table->cells, text ? text : "-", "");
    jp_buffer_append(&table->cells, "", 1);
}

void table_add_columns(struct table *table, const char *alignment, ...)
{
    jp_buffer_puts(&table->alignment, alignment);
    va_list headings;
    va_start(headings, alignment);
    for (; *alignment; alignment++)
        table_add(table, va_arg(headings, const char *));
    va_end(headings);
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
    JP_AUTO_BUFFER struct jp_buffer alignment = table->alignment;
    *table = (struct table){0};
    JP_AUTO_FREE int *widths = calloc(alignment.size, sizeof(*widths));
    if (!widths || cells.failed || alignment.failed)
        return -ENOMEM;
    for (size_t at = 0, i = 0; at < cells.size; at += strlen(cells.data + at) + 1, i++) {
        int *width = &widths[i % alignment.size];
        *width = JP_MAX(*width, character_count(cells.data + at));
    }
    for (size_t at = 0, i = 0; at < cells.size; at += strlen(cells.data + at) + 1, i++) {
        const size_t column = i % alignment.size;
        const int padding = widths[column] - character_count(cells.data + at);
        const int before = alignment.data[column] == 'r' ? padding : 0;
        fprintf(out, "%*s%s", before, "", cells.data + at);
        if (column + 1 == alignment.size)
            fputc('\n', out);
        else
            fprintf(out, "%*s", padding - before + 2, "");
    }
    return 0;
}

static void print_csv_field(FILE *out, const char *text)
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

void print_csv_row(FILE *out, const char *const *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        print_csv_field(out, fields[i]);
        fputc(i + 1 < count ? ',' : '\n', out);
    }
}

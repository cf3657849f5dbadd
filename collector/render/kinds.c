#include "query/kinds.h"
#include "render/json_writer.h"
#include "render/render.h"
#include "render/table.h"

int render_kinds_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct kinds *kinds = result;
    struct table table = {.column_count = 4, .alignment = "llll"};
    table_add(&table, "KIND");
    table_add(&table, "UNIT");
    table_add(&table, "WINDOWS");
    table_add(&table, "TITLE");
    for (size_t i = 0; i < json_array_size(kinds->rows); i++) {
        const json_t *row = json_array_get(kinds->rows, i);
        table_add(&table, jp_field_text(row, "name"));
        table_add(&table, jp_field_text(row, "unit"));
        table_add(&table, json_is_true(json_object_get(row, "level")) ? "latest" : "sum");
        table_add(&table, jp_field_text(row, "title"));
    }
    return table_finish(&table, out);
}

int render_kinds_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct kinds *kinds = result;
    return print_json_line(out, kinds->rows);
}

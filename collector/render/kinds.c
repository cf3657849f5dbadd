#include "query/kinds.h"
#include "query/flags.h"
#include "render/json_writer.h"
#include "render/table.h"

static int render_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct kinds *kinds = result;
    struct table table = {0};
    table_add_columns(&table, "llll", "KIND", "UNIT", "WINDOWS", "TITLE");
    for (size_t i = 0; i < json_array_size(kinds->rows); i++) {
        const json_t *row = json_array_get(kinds->rows, i);
        table_add(&table, jp_field_text(row, "name"));
        table_add(&table, jp_field_text(row, "unit"));
        table_add(&table, json_is_true(json_object_get(row, "level")) ? "latest" : "sum");
        table_add(&table, jp_field_text(row, "title"));
    }
    return table_finish(&table, out);
}

static int render_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct kinds *kinds = result;
    return print_json_line(out, kinds->rows);
}

const struct query_type kinds_query = {
    .name = "kinds",
    .summary = "list the kinds of profile, with those that newer agents have sent",
    .flags = FLAGS(COMMON_FLAGS, &flag_resolution, &flag_time_limit),
    .formats = FORMATS({"table", CONTENT_TEXT, .render = render_table},
                       {"json", CONTENT_JSON, .render = render_json}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --where service=checkout"),
    .run = kinds_run,
    .result_size = sizeof(struct kinds),
    .free_result = kinds_free,
};

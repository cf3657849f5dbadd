#include "query/labels.h"
#include "render/json_writer.h"
#include "render/render.h"
#include "render/table.h"

int render_labels_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct label_values *labels = result;
    if (json_object_size(labels->by_key) == 0)
        return 0;
    struct table table = {.column_count = 2, .alignment = "ll"};
    table_add(&table, "KEY");
    table_add(&table, "VALUE");
    const char *key;
    json_t *values;
    json_object_foreach (labels->by_key, key, values) {
        for (size_t i = 0; i < json_array_size(values); i++) {
            table_add(&table, key);
            table_add(&table, json_string_value(json_array_get(values, i)));
        }
    }
    return table_finish(&table, out);
}

int render_labels_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct label_values *labels = result;
    return print_json_line(out, labels->by_key);
}

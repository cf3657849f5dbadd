#include "query/timeline.h"
#include "render/json_writer.h"
#include "render/render.h"
#include "render/table.h"
#include "support/units.h"

int render_timeline_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct timeline *timeline = result;
    if (!timeline_has_weight(timeline))
        return 0;
    struct table table = {.column_count = 2, .alignment = "lr"};
    table_add(&table, "START");
    table_add(&table, "VALUE");
    for (size_t i = 0; i < timeline->count; i++) {
        table_add(&table, format_time(timeline_point_millis(timeline, i)).text);
        table_add(&table, format_value(timeline->unit, timeline->values[i]).text);
    }
    return table_finish(&table, out);
}

int render_timeline_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct timeline *timeline = result;
    struct json_writer json = {.out = out};
    jw_object(&json, NULL);
    jw_string(&json, "unit", timeline->unit);
    jw_signed(&json, "stepMillis", timeline->step_millis);
    jw_array(&json, "points");
    for (size_t i = 0; i < timeline->count; i++) {
        jw_array(&json, NULL);
        jw_signed(&json, NULL, timeline_point_millis(timeline, i));
        jw_unsigned(&json, NULL, timeline->values[i]);
        jw_end_array(&json);
    }
    jw_end_array(&json);
    jw_end_object(&json);
    jw_finish(&json);
    return 0;
}

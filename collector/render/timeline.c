#include "query/timeline.h"
#include "query/calls.h"
#include "query/flags.h"
#include "render/json_writer.h"
#include "render/table.h"
#include "support/units.h"

static int render_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct timeline *timeline = result;
    if (!timeline_has_weight(timeline))
        return 0;
    struct table table = {0};
    table_add_columns(&table, "lr", "START", "VALUE");
    for (size_t i = 0; i < timeline->count; i++) {
        table_add(&table, format_time(timeline_point_millis(timeline, i)).text);
        table_add(&table, format_value(timeline->unit, timeline->values[i]).text);
    }
    return table_finish(&table, out);
}

static int render_json(const void *result, FILE *out, struct jp_error *error)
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

static int prepare(struct query *query, struct jp_error *error)
{
    const int result = query_prepare_kind(query, error);
    return result == 0 ? calls_prepare(query, error) : result;
}

const struct query_type timeline_query = {
    .name = "timeline",
    .summary = "show a profile's total over time",
    .record_type = "Profile",
    .flags = FLAGS(&flag_kind, COMMON_FLAGS, &flag_state, &flag_slower_than, &flag_faster_than,
                   &flag_value, &flag_resolution, &flag_time_limit),
    .formats = FORMATS({"table", CONTENT_TEXT, .render = render_table},
                       {"json", CONTENT_JSON, .render = render_json}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --kind alloc --where service=checkout --from 6h"),
    .prepare = prepare,
    .run = timeline_run,
    .result_size = sizeof(struct timeline),
};

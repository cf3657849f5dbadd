#include "query/labels.h"
#include "jvmpulse/model/calls.h"
#include "query/calls.h"
#include "query/flags.h"
#include "render/json_writer.h"
#include "render/table.h"

static int render_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct label_values *labels = result;
    if (json_object_size(labels->by_key) == 0)
        return 0;
    struct table table = {0};
    table_add_columns(&table, "ll", "KEY", "VALUE");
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

static int render_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct label_values *labels = result;
    return print_json_line(out, labels->by_key);
}

static void put_kind_help(struct jp_buffer *out)
{
    jp_buffer_puts(out, "only ");
    put_kind_names(out, "", true);
    jp_buffer_puts(out, " samples");
}

static const struct query_flag labels_flag_kind = {"kind", "KIND", parse_kind,
                                                   .put_help = put_kind_help};

static int parse_key(const struct flag_use *use)
{
    use->query->listing.key = use->value;
    return 0;
}

static const struct query_flag labels_flag_key = {"key", "KEY", parse_key, .help = "only this key"};
static const struct query_flag labels_flag_search = {
    "search", "TEXT", parse_search, .help = "only values that contain this, in any letter case"};
static const struct query_flag labels_flag_limit = {
    "limit", "N", parse_count, FIELD(uint32_t, limit), .help = "values for each key (default 200)"};

static int explain_empty(struct query *query, struct source *source, struct jp_error *error)
{
    const char *key = query->listing.key;
    if (query->search)
        jp_fail(&query->notice, 0, "no value of %.80s in the selection contains \"%.80s\"",
                key ? key : "any key", query->search);
    else if (key)
        jp_fail(&query->notice, 0, "the key \"%.80s\" has no value in the selection", key);
    return 0;
}

/* Without --kind, it reads every kind. */
static int prepare(struct query *query, struct jp_error *error)
{
    if (query->listing.key && strcmp(query->listing.key, JP_LABEL_CALL) == 0)
        query->stacks.by = JP_LABEL_CALL;
    const int result = query->kind ? query_prepare_kind(query, error) : 0;
    return result == 0 ? calls_prepare(query, error) : result;
}

const struct query_type labels_query = {
    .name = "labels",
    .summary = "list the keys and values that profiles can be filtered by",
    .record_type = "Profile",
    .flags = FLAGS(&labels_flag_kind, COMMON_FLAGS, &flag_state, &flag_slower_than,
                   &flag_faster_than, &labels_flag_key, &labels_flag_search, &labels_flag_limit,
                   &flag_resolution, &flag_time_limit),
    .formats = FORMATS({"table", CONTENT_TEXT, .render = render_table},
                       {"json", CONTENT_JSON, .render = render_json}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --where service=checkout --from 15m"),
    .prepare = prepare,
    .run = labels_run,
    .result_size = sizeof(struct label_values),
    .free_result = labels_free,
    .explain_empty = explain_empty,
};

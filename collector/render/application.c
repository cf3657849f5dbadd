/* The declaration of the application query. */
#include "query/application/report.h"
#include "query/calls.h"
#include "query/flags.h"
#include "render/application_json.h"
#include "render/application_text.h"

static int parse_ranking_kind(const struct flag_use *use)
{
    const char *names[JP_KIND_COUNT + 1] = {0};
    size_t count = 0;
    for (const struct jp_kind *kind = jp_kinds; kind->name; kind++) {
        if (!kind->is_level)
            names[count++] = kind->name;
    }
    const int index = parse_choice("kind", use->value, names, use->error);
    if (index >= 0)
        use->query->kind = names[index];
    return JP_MIN(index, 0);
}

static void put_kind_help(struct jp_buffer *out)
{
    jp_buffer_puts(out, "rank by ");
    put_kind_names(out, " (the default)", false);
}

static int parse_rows(const struct flag_use *use)
{
    static const char *const names[] = {"stage", "operator", NULL};
    const int index = parse_choice("value of --by", use->value, names, use->error);
    if (index >= 0)
        use->query->stacks.by = names[index];
    return JP_MIN(index, 0);
}

static const struct query_flag application_flag_kind = {"kind", "KIND", parse_ranking_kind,
                                                        .put_help = put_kind_help};
static const struct query_flag application_flag_by = {
    "by", "KEY", parse_rows, .help = "stage or operator; by default, whichever the data has"};
static const struct query_flag application_flag_limit = {
    "limit", "N", parse_count, FIELD(uint32_t, limit),
    .help = "list only the first N stages or operators"};
static const struct query_flag application_flag_base_previous = {
    "base-previous", NULL, parse_switch, FIELD(bool, base_is_previous),
    .help = "compare with the latest earlier application of the same service"};

static int explain_empty(struct query *query, struct source *source, struct jp_error *error)
{
    return jp_fail(&query->notice, 0,
                   "no sample in the selection has the label %s; Spark's executors and Flink's "
                   "TaskManagers add them while tasks run",
                   query->stacks.by ? query->stacks.by : "stage or operator");
}

const struct query_type application_query = {
    .name = "application",
    .summary = "rank a Spark job's stages or a Flink job's operators",
    .record_type = "Profile",
    .prints_commands = true,
    .flags = FLAGS(&application_flag_kind, COMMON_FLAGS, &application_flag_by,
                   &application_flag_limit, &application_flag_base_previous, &flag_base_where,
                   &flag_base_from, &flag_base_to, &flag_resolution, &flag_time_limit),
    .formats =
        FORMATS({"table", CONTENT_TEXT, application_render_text, .view = REPORT_WITH_METHODS},
                {"json", CONTENT_JSON, application_render_json, .view = REPORT_ROWS}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --where appId=app-20260131090000-0007",
                         "executor-*.jsonl --kind alloc --limit 10",
                         "http://127.0.0.1:4747 --where service=etl --base-previous",
                         "today/*.jsonl monday/*.jsonl --base-where appId=app-20260126090000-0001"),
    .prepare = calls_prepare,
    .run = application_run,
    .result_size = sizeof(struct application_report),
    .free_result = application_free,
    .explain_empty = explain_empty,
};

#include "query/records.h"
#include "jvmpulse/text.h"
#include "query/flags.h"
#include "render/json_writer.h"

#include <errno.h>

struct printer {
    FILE *out;
    struct jp_error *error;
};

static int print_record(void *context, const struct jp_record *record)
{
    const struct printer *printer = context;
    json_auto_t *json = NULL;
    int result = jp_record_to_json(record, &json, printer->error);
    if (result != 0)
        return result;
    result = print_json_line(printer->out, json);
    return ferror(printer->out) ? -EIO : result;
}

static int render_lines(const void *result, FILE *out, struct jp_error *error)
{
    return records_visit(result, print_record, &(struct printer){out, error}, error);
}

static const char *const known_types[] = {
    "Profile",    "MethodDuration", "MethodLatency", "MethodArgument",  "CpuAndMemory", "IO",
    "ThreadInfo", "ProcessInfo",    "AgentStatus",   "EndpointLatency", "SlowCalls",    "Pause",
    "Deadlock",   "OutOfMemory",    "SparkExecutor", "SparkTasks",      "SparkStage",   "FlinkTask",
    NULL};

/* Any type is accepted, because a newer agent's records are kept. */
static int parse_type(const struct flag_use *use)
{
    struct jp_error ignored;
    const int index = parse_choice("type", use->value, known_types, &ignored);
    use->query->stacks.selection.type = index >= 0 ? known_types[index] : jp_trim(use->value);
    return 0;
}

static const struct query_flag records_flag_type = {
    "type", "TYPE", parse_type, .help = "only this record type, such as CpuAndMemory"};

static const struct query_flag records_flag_by = {
    "by", "KEY", parse_by,
    .help = "for metrics: statistics for each minute and value, such as service"};

static const struct query_flag records_flag_limit = {
    "limit", "N", parse_count, FIELD(uint32_t, limit),
    .help = "at most N pauses, the longest of their times; or the N latest of the others"};

/* For a type that this version does not know, the notice lists those that it knows. */
static int explain_empty(struct query *query, struct source *source, struct jp_error *error)
{
    if (query->stacks.selection.type)
        parse_choice("type", query->stacks.selection.type, known_types, &query->notice);
    return 0;
}

const struct query_type records_query = {
    .name = "records",
    .summary = "print records as JSON lines",
    .has_no_time_limit = true, /* It takes no memory, and is how a store is exported. */
    .flags = FLAGS(&records_flag_type, COMMON_FLAGS, &records_flag_by, &records_flag_limit,
                   &flag_resolution),
    .formats = FORMATS({"jsonl", "application/x-ndjson", .render = render_lines}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --type CpuAndMemory --where service=checkout",
                         "run.jsonl.gz --type AgentStatus"),
    .prepare = records_prepare,
    .run = records_run,
    .result_size = sizeof(struct records),
    .free_result = records_free,
    .explain_empty = explain_empty,
};

#include "query/groups.h"
#include "query/flags.h"
#include "query/processes.h"
#include "render/processes.h"
#include "render/table.h"
#include "support/units.h"

#include <string.h>

static int render_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct groups *groups = result;
    if (groups->count == 0)
        return 0;
    struct table table = {0};
    table_add_columns(&table, "lrrrrrrll", "GROUP", "PROCESSES", "LIVE", "VANISHED", "STOPPED",
                      "EXITED", "WARNINGS", "FIRST", "LAST");
    for (const struct group *group = groups->items; group < groups->items + groups->count;
         group++) {
        table_add(&table, *group->value ? group->value : NULL);
        table_add_number(&table, group->counts.processes);
        for (size_t i = 0; i < PROCESS_STATUSES; i++)
            table_add_number(&table, group->counts.by_status[i]);
        table_add_number(&table, group->counts.with_warnings);
        table_add(&table, format_time(group->counts.first_millis).text);
        table_add(&table, format_time(group->counts.last_millis).text);
    }
    return table_finish(&table, out);
}

static void write_counts(struct json_writer *json, const struct process_counts *counts)
{
    jw_unsigned(json, "processes", counts->processes);
    for (size_t i = 0; i < PROCESS_STATUSES; i++)
        jw_unsigned(json, process_status_names[i], counts->by_status[i]);
    jw_unsigned(json, "warnings", counts->with_warnings);
    jw_real(json, "liveCores", counts->live_cores);
    if (counts->processes > 0) {
        jw_signed(json, "firstMillis", counts->first_millis);
        jw_signed(json, "lastMillis", counts->last_millis);
    }
}

static int write_group(struct json_writer *json, const struct group *group, bool with_members)
{
    const struct process_row *newest = group->newest.items->row;
    jw_row(json);
    jw_string(json, "value", group->value);
    jw_string(json, "service", process_text(newest, PROCESS_SERVICE));
    jw_string(json, "appId", process_text(newest, PROCESS_APP_ID));
    jw_string(json, "role", process_text(newest, PROCESS_ROLE));
    write_counts(json, &group->counts);
    int status = 0;
    if (with_members) {
        jw_array(json, "members");
        for (size_t i = 0; i < group->members.count && status == 0; i++)
            status = write_brief_process(json, &group->members.items[i]);
        jw_end_array(json);
    }
    jw_end_object(json);
    return status;
}

static int render_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct groups *groups = result;
    struct json_writer json = {.out = out};
    jw_object(&json, NULL);
    jw_object(&json, "total");
    jw_unsigned(&json, "groups", groups->values.count);
    jw_unsigned(&json, "services", groups->services.count);
    jw_unsigned(&json, "applications", groups->applications.count);
    write_counts(&json, &groups->total);
    jw_end_object(&json);
    jw_array(&json, "groups");
    int status = 0;
    for (size_t i = 0; i < groups->count && status == 0 && !ferror(out); i++)
        status = write_group(&json, &groups->items[i], groups->has_members);
    jw_end_array(&json);
    jw_end_object(&json);
    jw_finish(&json);
    return status;
}

static int parse_key(const struct flag_use *use)
{
    use->query->stacks.by = use->value;
    return strcmp(use->value, GROUP_BY_APPLICATION) == 0 ? 0 : parse_by(use);
}

static int parse_sort(const struct flag_use *use)
{
    return listing_parse_sort(use, group_order_names);
}

static const struct query_flag groups_flag_by = {
    "by", "KEY", parse_key, .help = "a key such as service or host, or " GROUP_BY_APPLICATION};
static const struct query_flag groups_flag_sort = {
    "sort", "KEY", parse_sort, .help = "such as name, processes or last; -KEY descends"};
static const struct query_flag groups_flag_members = {
    "members", "N", parse_count, FIELD(uint32_t, listing.members),
    .help = "in JSON, list N processes of each group, live ones first"};

const struct query_type groups_query = {
    .name = "groups",
    .summary = "count the JVMs by service, application or any other key",
    .flags = FLAGS(&groups_flag_by, COMMON_FLAGS, &listing_flag_search, &listing_flag_status,
                   &listing_flag_cause, &groups_flag_sort, &listing_flag_offset,
                   &listing_flag_limit, &groups_flag_members, &flag_time_limit),
    .formats = FORMATS({"table", CONTENT_TEXT, .render = render_table},
                       {"json", CONTENT_JSON, .render = render_json}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --by application --sort -last --limit 20"),
    .run = groups_run,
    .result_size = sizeof(struct groups),
    .free_result = groups_free,
    .explain_empty = processes_explain_empty,
};

/* The records query for Deadlock records, with each cycle once. */
#include "query/flags.h"
#include "query/records.h"
#include "render/json_writer.h"
#include "rollup/events.h"
#include "support/message.h"
#include "support/units.h"

#include <errno.h>

#define DEFAULT_CYCLES 100

static void print_field(FILE *out, const char *lead, const json_t *object, const char *key)
{
    const char *text = jp_field_text(object, key);
    fputs(lead, out);
    print_plain(out, text ? text : "?");
}

static int print_cycle(void *context, const struct jp_record *record)
{
    struct json_writer *writer = context;
    FILE *out = writer->out;
    const json_t *json = record->json;
    print_field(out, writer->after_value ? "\n" : "", json, "service");
    writer->after_value = true;
    print_field(out, " on ", json, "host");
    print_field(out, ", process ", json, "processUuid");
    fprintf(out, "\ndeadlocked since %s, last reported at %s\n",
            format_time(jp_field_integer(json, "sinceMillis")).text,
            format_time(jp_field_integer(json, "epochMillis")).text);
    size_t index;
    const json_t *thread;
    json_array_foreach (json_object_get(json, "threads"), index, thread) {
        print_field(out, "  \"", thread, "thread");
        print_field(out, "\" waits for a ", thread, "lock");
        print_field(out, " held by \"", thread, "heldBy");
        fputs("\"\n", out);
        const json_t *stack = json_object_get(thread, "stack");
        for (size_t i = json_array_size(stack); i-- > 0;) {
            const char *frame = json_string_value(json_array_get(stack, i));
            fputs("      ", out);
            print_plain(out, frame ? frame : "?");
            fputc('\n', out);
        }
    }
    return ferror(out) ? -EIO : 0;
}

static int render_text(const void *result, FILE *out, struct jp_error *error)
{
    return records_visit(result, print_cycle, &(struct json_writer){.out = out}, error);
}

static int write_cycle(void *json, const struct jp_record *record)
{
    return jw_value(json, NULL, record->json);
}

static int render_json(const void *result, FILE *out, struct jp_error *error)
{
    struct json_writer json = {.out = out};
    jw_array(&json, NULL);
    const int status = records_visit(result, write_cycle, &json, error);
    jw_end_array(&json);
    jw_finish(&json);
    return status;
}

static int prepare(struct query *query, struct jp_error *error)
{
    query->limit = query->limit > 0 ? query->limit : DEFAULT_CYCLES;
    return 0;
}

static int explain_empty(struct query *query, struct source *source, struct jp_error *error)
{
    return jp_fail(&query->notice, 0, "no agent in the selection has reported a deadlock");
}

static const struct query_flag deadlocks_flag_limit = {
    "limit", "N", parse_count, FIELD(uint32_t, limit),
    .help = "list the N cycles that were reported last (default 100)"};

const struct query_type deadlocks_query = {
    .name = "deadlocks",
    .summary = "show the threads that wait for each other's locks",
    .record_type = DEADLOCK_TYPE,
    .flags = FLAGS(COMMON_FLAGS, &deadlocks_flag_limit, &flag_resolution, &flag_time_limit),
    .formats = FORMATS({"text", CONTENT_TEXT, .render = render_text},
                       {"json", CONTENT_JSON, .render = render_json}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --where service=checkout --from 1h"),
    .prepare = prepare,
    .run = records_run,
    .result_size = sizeof(struct records),
    .free_result = records_free,
    .explain_empty = explain_empty,
};

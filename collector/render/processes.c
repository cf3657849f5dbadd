#include "query/processes.h"
#include "query/flags.h"
#include "render/json_writer.h"
#include "render/table.h"
#include "support/units.h"

static void put_memory(struct jp_buffer *note, const char *name, struct memory_use memory)
{
    if (memory.used < 0)
        return;
    jp_buffer_printf(note, ", %s %s", name, format_bytes(memory.used).text);
    if (memory.limit > 0)
        jp_buffer_printf(note, " of %s", format_bytes(memory.limit).text);
}

static void add_note(struct table *table, const struct listed_process *process)
{
    JP_AUTO_BUFFER struct jp_buffer note = {0};
    if (process->vanished) {
        jp_buffer_puts(&note, "ended abruptly");
        put_memory(&note, "last heap", process->last_heap);
        put_memory(&note, "last RSS", process->last_rss);
    }
    table->cells.failed |= note.failed;
    table_add(table, note.data);
}

static int render_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct processes *processes = result;
    if (processes->count == 0)
        return 0;
    bool has_notes = false;
    for (size_t i = 0; i < processes->count; i++)
        has_notes |= processes->items[i].vanished;
    struct table table = {0};
    table_add_columns(&table, "llrllll", "SERVICE", "HOST", "PID", "STATUS", "FIRST", "LAST",
                      "PROCESS");
    if (has_notes)
        table_add_columns(&table, "l", "NOTE");
    for (size_t i = 0; i < processes->count; i++) {
        const json_t *summary = processes->items[i].brief;
        table_add(&table, jp_field_text(summary, "service"));
        table_add(&table, jp_field_text(summary, "host"));
        if (jp_field_integer(summary, "pid") > 0)
            table_add_number(&table, (uint64_t)jp_field_integer(summary, "pid"));
        else
            table_add(&table, NULL);
        table_add(&table, jp_field_text(summary, "status"));
        table_add(&table, format_time(jp_field_integer(summary, "firstMillis")).text);
        table_add(&table, format_time(jp_field_integer(summary, "lastMillis")).text);
        table_add(&table, jp_field_text(summary, "processUuid"));
        if (has_notes)
            add_note(&table, &processes->items[i]);
    }
    return table_finish(&table, out);
}

static int render_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct processes *processes = result;
    struct json_writer json = {.out = out};
    jw_array(&json, NULL);
    for (size_t i = 0; i < processes->count && !ferror(out); i++)
        jw_encoded(&json, NULL, processes->items[i].encoded);
    jw_end_array(&json);
    jw_finish(&json);
    return 0;
}

const struct query_type processes_query = {
    .name = "processes",
    .summary = "list the JVMs that have reported",
    .flags = FLAGS(COMMON_FLAGS, &flag_time_limit),
    .formats = FORMATS({"table", CONTENT_TEXT, render_table, .view = PROCESSES_BRIEF},
                       {"json", CONTENT_JSON, render_json, .view = PROCESSES_WHOLE}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --from 15m", "jvmpulse-*.jsonl --format json"),
    .run = processes_run,
    .result_size = sizeof(struct processes),
    .free_result = processes_free,
};

#include "render/processes.h"

#include "query/flags.h"
#include "query/processes.h"
#include "render/table.h"
#include "select/process.h"
#include "select/process_exit.h"
#include "support/units.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

/* Overwrites `note` with why the process ended, and with its gravest problems. */
static void make_note(struct jp_buffer *note, const struct listed_process *process)
{
    note->size = 0;
    json_auto_t *exit = NULL;
    if (process_exit_cause(process->row, process->status) != CAUSE_EXITED)
        note->failed |= process_exit_of_row(process->row, process->status, &exit) != 0;
    if (exit)
        jp_buffer_puts(note, jp_field_text(exit, "summary"));
    const char *gap = note->size > 0 ? " " : "";
    const int64_t deadlocked = process_problem_count(process->row, DEADLOCKED_THREADS);
    if (deadlocked > 0) {
        jp_buffer_printf(note, "%s%" PRId64 " threads in a deadlock (see jvmpulse deadlocks)", gap,
                         deadlocked);
        gap = "; ";
    }
    const int64_t errors = process_problem_count(process->row, OUT_OF_MEMORY_ERRORS);
    if (errors > 0)
        jp_buffer_printf(
            note, "%s%" PRId64 " OutOfMemoryError%s (see jvmpulse records --type OutOfMemory)", gap,
            errors, errors == 1 ? "" : "s");
}

static int render_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct processes *processes = result;
    if (processes->count == 0)
        return 0;
    JP_AUTO_BUFFER struct jp_buffer note = {0};
    for (size_t i = 0; i < processes->count && note.size == 0; i++)
        make_note(&note, &processes->items[i]);
    const bool has_notes = note.size > 0;
    struct table table = {0};
    table_add_columns(&table, "llrllll", "SERVICE", "HOST", "PID", "STATUS", "FIRST", "LAST",
                      "PROCESS");
    if (has_notes)
        table_add_columns(&table, "l", "NOTE");
    for (size_t i = 0; i < processes->count; i++) {
        const struct process_row *row = processes->items[i].row;
        table_add(&table, row->texts[PROCESS_SERVICE]);
        table_add(&table, row->texts[PROCESS_HOST]);
        if (row->numbers[PROCESS_PID] > 0)
            table_add_number(&table, (uint64_t)row->numbers[PROCESS_PID]);
        else
            table_add(&table, NULL);
        table_add(&table, process_status_names[processes->items[i].status]);
        table_add(&table, format_time(row->first_millis).text);
        table_add(&table, format_time(row->last_millis).text);
        table_add(&table, row->texts[PROCESS_UUID]);
        if (has_notes) {
            make_note(&note, &processes->items[i]);
            table_add(&table, note.size > 0 ? note.data : NULL);
        }
    }
    table.cells.failed |= note.failed;
    return table_finish(&table, out);
}

static void write_if_known(struct json_writer *json, const char *key, double number)
{
    if (fabs(number) <= 0x1p62 && number == (double)(int64_t)number)
        jw_signed(json, key, (int64_t)number);
    else if (isfinite(number))
        jw_real(json, key, number);
}

int write_brief_process(struct json_writer *json, const struct listed_process *process)
{
    static const char *const number_fields[PROCESS_NUMBERS] = {
        [PROCESS_PID] = "pid",
        [PROCESS_START_MILLIS] = "processStartMillis",
        [PROCESS_AGENT_BYTES] = "agentMemoryBytes",
        [PROCESS_CORES] = "cpuCores",
        [PROCESS_HEAP_BYTES] = "heapBytes",
        [PROCESS_HEAP_MAX_BYTES] = "heapMaxBytes",
        [PROCESS_RSS_BYTES] = "rssBytes",
        [PROCESS_MEMORY_LIMIT_BYTES] = "memoryLimitBytes",
        [PROCESS_PAUSE_MILLIS] = "pauseMillis",
    };
    const struct process_row *row = process->row;
    jw_row(json);
    for (size_t i = 0; i < PROCESS_TEXTS; i++) {
        if (row->texts[i] && i != PROCESS_EXIT)
            (i == PROCESS_PROBLEMS ? jw_encoded : jw_string)(json, process_text_field(i),
                                                             row->texts[i]);
    }
    if (row->labels.pairs) {
        jw_object(json, "labels");
        struct jp_labels labels = row->labels;
        for (struct jp_label label; jp_labels_next(&labels, &label);)
            jw_string(json, label.key, label.value);
        jw_end_object(json);
    }
    jw_string(json, "status", process_status_names[process->status]);
    jw_signed(json, "firstMillis", row->first_millis);
    jw_signed(json, "lastMillis", row->last_millis);
    for (size_t i = 0; i < PROCESS_NUMBERS; i++) {
        if (number_fields[i])
            write_if_known(json, number_fields[i], row->numbers[i]);
    }
    write_if_known(json, "pauseShare", process_pause_share(row));
    write_if_known(json, "agentCpuShare", process_agent_cpu_share(row));
    json_auto_t *exit = NULL;
    int result = process_exit_of_row(row, process->status, &exit);
    if (exit)
        result = jw_value(json, STATUS_EXIT, exit);
    jw_end_object(json);
    return result;
}

static int write_summary(void *context, const char *summary)
{
    struct json_writer *json = context;
    jw_encoded(json, NULL, summary);
    return ferror(json->out) ? -EIO : 0;
}

static int render_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct processes *processes = result;
    struct json_writer json = {.out = out};
    jw_array(&json, NULL);
    int status =
        processes->is_brief ? 0 : processes_read_whole(processes, write_summary, &json, error);
    for (size_t i = 0; processes->is_brief && i < processes->count && status == 0 && !ferror(out);
         i++)
        status = write_brief_process(&json, &processes->items[i]);
    if (status != 0)
        return status;
    jw_end_array(&json);
    jw_finish(&json);
    return 0;
}

static int parse_sort(const struct flag_use *use)
{
    return listing_parse_sort(use, process_order_names);
}

static const struct query_flag processes_flag_sort = {
    "sort", "KEY", parse_sort, .help = "such as status, cpu, heap or last; -KEY descends"};
static const struct query_flag processes_flag_brief = {
    "brief", NULL, parse_switch, FIELD(bool, listing.is_brief),
    .help = "in JSON, a few figures in place of the latest records"};

const struct query_type processes_query = {
    .name = "processes",
    .summary = "list the JVMs that have reported",
    .flags = FLAGS(COMMON_FLAGS, &listing_flag_search, &listing_flag_status, &listing_flag_cause,
                   &processes_flag_sort, &listing_flag_offset, &listing_flag_limit,
                   &processes_flag_brief, &flag_time_limit),
    .formats = FORMATS({"table", CONTENT_TEXT, .render = render_table},
                       {"json", CONTENT_JSON, .render = render_json}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --from 15m", "jvmpulse-*.jsonl --format json",
                         "http://127.0.0.1:4747 --status live --sort -cpu --limit 10"),
    .run = processes_run,
    .result_size = sizeof(struct processes),
    .free_result = processes_free,
    .explain_empty = processes_explain_empty,
};

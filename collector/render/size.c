#include "query/size.h"
#include "query/flags.h"
#include "render/json_writer.h"
#include "render/table.h"
#include "support/message.h"
#include "support/units.h"

#include <math.h>

#define TEXT_WIDTH 100
#define INDENT "    "

/* An unknown figure is left out. */
static void write_figure(struct json_writer *json, const char *key, double number)
{
    if (number >= 0)
        jw_signed(json, key, number < 0x1p63 ? llround(number) : INT64_MAX);
}

static void write_usage(struct json_writer *json, const struct usage *usage)
{
    const struct request *asked = &usage->asked;
    jw_object(json, "executors");
    write_figure(json, "count", usage->count > 0 ? usage->count : NAN);
    write_figure(json, "peak", usage->peak_count);
    write_figure(json, "upMs", usage->up);
    write_figure(json, "idleMs", usage->idle);
    jw_end_object(json);

    jw_object(json, "cores");
    write_figure(json, "asked", asked->cores);
    write_figure(json, "askedCoreMs", usage->asked_core);
    write_figure(json, "taskMs", usage->task);
    write_figure(json, "jvmCpuMs", usage->jvm_cpu);
    write_figure(json, "pythonCpuMs", usage->python_cpu);
    write_figure(json, "peakTasks", usage->peak_tasks);
    jw_end_object(json);

    jw_object(json, "memory");
    write_figure(json, "heapBytes", asked->heap_bytes);
    write_figure(json, "overheadBytes", asked->overhead_bytes);
    write_figure(json, "offHeapBytes", asked->off_heap_bytes);
    write_figure(json, "pythonBytes", asked->python_bytes);
    write_figure(json, "containerBytes", asked->container_bytes);
    write_figure(json, "peakHeapBytes", usage->peak_heap);
    write_figure(json, "peakHeapAfterGcBytes", usage->peak_heap_after_gc);
    write_figure(json, "peakRssBytes", usage->peak_rss);
    write_figure(json, "peakChildrenBytes", usage->peak_children);
    write_figure(json, "peakOutsideHeapBytes", usage->peak_outside_heap);
    write_figure(json, "peakContainerBytes", usage->peak_container);
    write_figure(json, "spillBytes", usage->spill);
    if (!isnan(usage->gc_share))
        jw_real(json, "gcShare", usage->gc_share);
    jw_end_object(json);
}

static int render_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct size *size = result;
    const json_t *application = application_chosen(&size->choice);
    struct json_writer json = {.out = out};
    jw_object(&json, NULL);
    if (application) {
        jw_object(&json, "application");
        jw_string(&json, "appId", jp_field_text(application, "appId"));
        jw_string(&json, "service", jp_field_text(application, "service"));
        jw_end_object(&json);
    } else {
        jw_literal(&json, "application", "null");
    }
    write_usage(&json, &size->usage);
    int status = jw_value(&json, "suggestions", size->advice.suggestions);
    if (status == 0)
        status = jw_value(&json, "missing", size->advice.missing);
    jw_end_object(&json);
    jw_finish(&json);
    return status;
}

static void print_heading(const struct size *size, FILE *out)
{
    const json_t *application = application_chosen(&size->choice);
    const size_t count = json_array_size(size->choice.applications);
    const char *key = *jp_field_text(application, "appId") ? "appId" : "service";
    fprintf(out, "%s=", key);
    print_plain(out, jp_field_text(application, key));
    if (count > 1)
        fprintf(out, ", the latest of %zu applications. --where chooses another.", count);
    const struct usage *usage = &size->usage;
    if (usage->is_local)
        fputs("\nlocal mode", out);
    else if (usage->count > 0)
        fprintf(out, "\n%.0f executor%s", usage->count, usage->count == 1 ? "" : "s");
    if (usage->peak_count < usage->count)
        fprintf(out, ", at most %.0f at once", usage->peak_count);
    fputc('\n', out);
}

static struct short_text format_count(double count)
{
    struct short_text text;
    snprintf(text.text, sizeof(text.text), "%.0f", count);
    return text;
}

static struct short_text format_percent(double share)
{
    struct short_text text;
    snprintf(text.text, sizeof(text.text), "%.1f%%", 100 * share);
    return text;
}

static int print_usage(const struct usage *usage, FILE *out)
{
    const struct request *asked = &usage->asked;
    /* No container is made for a local driver. */
    const double container = usage->is_local ? NAN : asked->container_bytes;
    const struct {
        const char *name;
        struct short_text (*format)(double);
        double used;
        double asked;
    } rows[] = {
        {"executor time with a task", format_span, usage->up - usage->idle, usage->up},
        {"executor time idle", format_span, usage->idle, usage->up},
        {"core time in tasks", format_span, usage->task * fmax(asked->task_cpus, 1),
         usage->asked_core},
        {"CPU time of the JVMs", format_span, usage->jvm_cpu, usage->asked_core},
        {"CPU time of Python workers", format_span, usage->python_cpu > 0 ? usage->python_cpu : NAN,
         usage->asked_core},
        {"peak tasks on an executor", format_count, usage->peak_tasks,
         asked->task_cpus >= 1 ? floor(asked->cores / asked->task_cpus) : NAN},
        {"peak heap", format_bytes, usage->peak_heap, asked->heap_bytes},
        {"peak heap after GC", format_bytes, usage->peak_heap_after_gc, asked->heap_bytes},
        {"peak outside the heap", format_bytes, usage->peak_outside_heap,
         container - asked->heap_bytes},
        {usage->python_cpu > 0 ? "peak of Python workers" : "peak of child processes", format_bytes,
         usage->peak_children > 0 ? usage->peak_children : NAN,
         asked->python_bytes > 0 ? asked->python_bytes : NAN},
        {"peak RSS with the workers", format_bytes, usage->peak_container, container},
        {"spill to disk", format_bytes, usage->spill, NAN},
        {"GC share of task time", format_percent, usage->gc_share, NAN},
    };
    struct table table = {0};
    table_add_columns(&table, "lrrr", "FIGURE", "USED", "ASKED FOR", "SHARE");
    for (size_t i = 0; i < JP_COUNT(rows); i++) {
        if (!(rows[i].used >= 0))
            continue;
        const bool is_asked = rows[i].asked > 0;
        table_add(&table, rows[i].name);
        table_add(&table, rows[i].format(rows[i].used).text);
        table_add(&table, is_asked ? rows[i].format(rows[i].asked).text : NULL);
        table_add(&table, is_asked ? format_percent(rows[i].used / rows[i].asked).text : NULL);
    }
    fputc('\n', out);
    return table_finish(&table, out);
}

/* Breaks lines between words. A sentence may quote an agent's text. */
static void print_wrapped(const char *indent, const char *sentence, FILE *out)
{
    JP_AUTO_BUFFER struct jp_buffer plain = {0};
    put_plain(&plain, sentence, "");
    const size_t width = TEXT_WIDTH - strlen(indent);
    for (const char *rest = plain.data; rest && *rest; rest += strspn(rest, " ")) {
        const char *space = strlen(rest) > width ? memrchr(rest, ' ', width + 1) : NULL;
        const size_t size = space ? (size_t)(space - rest) : strlen(rest);
        fprintf(out, "%s%.*s\n", indent, (int)size, rest);
        rest += size;
    }
}

static int render_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct size *size = result;
    if (!application_chosen(&size->choice))
        return 0;
    print_heading(size, out);
    const int status = size->usage.count > 0 ? print_usage(&size->usage, out) : 0;
    for (size_t i = 0; i < json_array_size(size->advice.suggestions); i++) {
        const json_t *suggestion = json_array_get(size->advice.suggestions, i);
        const char *setting = jp_field_text(suggestion, "setting");
        const char *current = jp_field_text(suggestion, "current");
        const char *suggested = jp_field_text(suggestion, "suggested");
        if (suggested)
            fprintf(out, "\nSet %s=%s (now %s)\n", setting, suggested, current);
        else
            fprintf(out, "\nKeep %s=%s\n", setting, current);
        print_wrapped(INDENT, jp_field_text(suggestion, "reason"), out);
    }
    for (size_t i = 0; i < json_array_size(size->advice.missing); i++) {
        fputc('\n', out);
        print_wrapped("", json_string_value(json_array_get(size->advice.missing, i)), out);
    }
    return status;
}

static int explain_empty(struct query *query, struct source *source, struct jp_error *error)
{
    return jp_fail(&query->notice, 0,
                   "the selection has no stage of a Spark application; executors report those "
                   "while tasks run");
}

const struct query_type size_query = {
    .name = "size",
    .summary = "compare a Spark job's cores and memory with what it used",
    .record_type = "SparkExecutor",
    .flags = FLAGS(COMMON_FLAGS, &flag_resolution, &flag_time_limit),
    .formats = FORMATS({"table", CONTENT_TEXT, .render = render_table},
                       {"json", CONTENT_JSON, .render = render_json}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --where appId=app-20260131090000-0007",
                         "executor-*.jsonl --format json"),
    .run = size_run,
    .result_size = sizeof(struct size),
    .free_result = size_free,
    .explain_empty = explain_empty,
};

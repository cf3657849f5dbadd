#include "query/print.h"
#include "query/request.h"
#include "select/process.h"
#include "select/selection.h"

#include <errno.h>
#include <string.h>

/* The field of a listed process that holds its whole summary, printed: a fraction of the parsed
 * size. */
#define PRINTED "printed"
/* About what a brief summary takes. */
#define BRIEF_BYTES 2048

struct listing {
    const struct query *query;
    json_t *summaries;
};

static json_t *print_to_string(const json_t *value)
{
    JP_AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    const bool failed = print_json(out, value) != 0 || ferror(out);
    return fclose(out) != 0 || failed ? NULL : json_stringn_nocheck(text, size);
}

static void put_memory(struct jp_buffer *note, const char *name, const json_t *used,
                       const json_t *limit)
{
    if (!json_is_number(used))
        return;
    jp_buffer_printf(note, ", %s %s", name, format_bytes(json_number_value(used)).text);
    if (json_number_value(limit) > 0)
        jp_buffer_printf(note, " of %s", format_bytes(json_number_value(limit)).text);
}

/* Returns 0 or -ENOMEM. */
static int note_abrupt_end(json_t *brief, const json_t *summary)
{
    JP_AUTO_BUFFER struct jp_buffer note = {0};
    const json_t *last = json_object_get(summary, "cpuAndMemory");
    jp_buffer_puts(&note, "ended abruptly");
    put_memory(&note, "last heap", json_object_get(last, "heapMemoryTotalUsed"),
               json_object_get(last, "heapMemoryMax"));
    put_memory(&note, "last RSS", json_object_get(last, "vmRSS"),
               json_object_get(json_object_get(last, "container"), "memoryLimitBytes"));
    if (note.failed || json_object_set_new(brief, "note", json_string(note.data)) != 0)
        return -ENOMEM;
    return 0;
}

static int add_if_selected(void *context, json_t *summary)
{
    const struct listing *listing = context;
    struct query_limits *limits = listing->query->stacks.selection.limits;
    if (query_limits_check_time(limits) != 0)
        return -E2BIG;
    if (!selection_has_summary(&listing->query->stacks.selection, summary))
        return 0;
    json_auto_t *copy = json_copy(summary);
    const char *status = process_status(summary, listing->query->now_millis);
    if (json_object_set_new(copy, "status", json_string(status)) != 0)
        return -ENOMEM;
    json_auto_t *brief = process_summary_brief(copy);
    if (listing->query->format->id != FORMAT_TABLE &&
        json_object_set_new(brief, PRINTED, print_to_string(copy)) != 0)
        return -ENOMEM;
    if (listing->query->format->id == FORMAT_TABLE && strcmp(status, "vanished") == 0 &&
        note_abrupt_end(brief, summary) != 0)
        return -ENOMEM;
    if (json_array_append(listing->summaries, brief) != 0)
        return -ENOMEM;
    return query_limits_hold(limits,
                             BRIEF_BYTES + json_string_length(json_object_get(brief, PRINTED)));
}

static int compare_key(const json_t *a, const json_t *b, const char *key)
{
    return strcmp(filter_value(key, a, NULL), filter_value(key, b, NULL));
}

static int compare_summaries(const void *left, const void *right, void *summaries)
{
    const json_t *a = json_array_get(summaries, *(const size_t *)left);
    const json_t *b = json_array_get(summaries, *(const size_t *)right);
    const int by_service = compare_key(a, b, "service");
    if (by_service != 0)
        return by_service;
    const int64_t later = jp_field_integer(a, "firstMillis") - jp_field_integer(b, "firstMillis");
    return later != 0 ? (later > 0) - (later < 0) : compare_key(a, b, "process");
}

static json_t *sorted(json_t *summaries)
{
    const size_t count = json_array_size(summaries);
    JP_AUTO_FREE size_t *order = calloc(count + 1, sizeof(*order));
    if (!order)
        return NULL;
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof(*order), compare_summaries, summaries);
    json_auto_t *result = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append(result, json_array_get(summaries, order[i])) != 0)
            return NULL;
    }
    return json_incref(result);
}

static int print_table(json_t *summaries, FILE *out)
{
    static const char *const headings[] = {"SERVICE", "HOST", "PID",     "STATUS",
                                           "FIRST",   "LAST", "PROCESS", "NOTE"};
    size_t i;
    json_t *summary;
    bool has_notes = false;
    json_array_foreach (summaries, i, summary) {
        has_notes |= json_object_get(summary, "note") != NULL;
    }
    struct table table = {.column_count = JP_COUNT(headings) - !has_notes, .alignment = "llrlllll"};
    for (i = 0; i < table.column_count; i++)
        table_add(&table, headings[i]);
    json_array_foreach (summaries, i, summary) {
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
            table_add(&table, jp_field_text(summary, "note"));
    }
    return table_finish(&table, out);
}

int run_processes(struct query *query, struct source *source, FILE *out, struct jp_error *error)
{
    json_auto_t *unsorted = json_array();
    struct listing listing = {query, unsorted};
    const int result =
        source->processes(source, &query->stacks.selection, add_if_selected, &listing, error);
    if (result != 0)
        return result;
    json_auto_t *summaries = sorted(unsorted);
    if (!summaries)
        return -ENOMEM;
    query->found = json_array_size(summaries) > 0;
    if (query->format->id == FORMAT_TABLE)
        return query->found ? print_table(summaries, out) : 0;
    fputc('[', out);
    for (size_t i = 0; i < json_array_size(summaries); i++) {
        fputs(i > 0 ? "," : "", out);
        fputs(jp_field_text(json_array_get(summaries, i), PRINTED), out);
    }
    fputs("]\n", out);
    return 0;
}

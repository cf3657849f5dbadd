#include "query/late_identity.h"
#include "query/print.h"
#include "query/request.h"
#include "query/selection.h"

#include <errno.h>
#include <string.h>

/* The field of a listed process that holds its whole summary, printed: a fraction of the parsed
 * size. */
#define PRINTED "printed"
/* About what a brief summary takes. */
#define BRIEF_BYTES 2048

/* A process that has not said goodbye is live until it misses this many reports. */
#define MISSED_INTERVALS 3
#define DEFAULT_INTERVAL_MILLIS 10000
#define DELIVERY_SLACK_MILLIS 5000

static int copy_field(json_t *summary, const json_t *record, const char *key, bool replace)
{
    json_t *value = json_object_get(record, key);
    if (!value || (!replace && json_object_get(summary, key)))
        return 0;
    return json_object_set(summary, key, value);
}

static int keep_latest(json_t *summary, const struct jp_record *record, const char *type,
                       const char *key)
{
    const json_t *held = json_object_get(summary, key);
    if (strcmp(record->type, type) != 0 || (held && jp_field_integer(held, "seq") > record->seq))
        return 0;
    return json_object_set(summary, key, record->json);
}

int process_summary_add(json_t *summary, const struct jp_record *record)
{
    static const char *const identity[] = {"processUuid", "service", "host",        "appId", "role",
                                           "executor",    "pod",     "containerId", "labels"};
    const bool is_new = !json_object_get(summary, "firstMillis");
    /* A method window starts on the minute, which may be before the process did. */
    const bool is_aligned = json_object_get(record->json, "metricName");
    const int64_t first =
        is_aligned ? record->epoch_millis : JP_MIN(record->start_millis, record->epoch_millis);
    const bool is_latest = record->epoch_millis >= jp_field_integer(summary, "lastMillis");
    const bool is_outdated = identity_is_pending(record->json) && first_identity(summary);
    int failed = first_identity_note(summary, record);
    for (size_t i = 0; i < JP_COUNT(identity); i++)
        failed |= copy_field(summary, record->json, identity[i], is_latest && !is_outdated);
    if (strcmp(record->type, "ProcessInfo") == 0)
        failed |= copy_field(summary, record->json, "pid", true);
    if (is_new || first < jp_field_integer(summary, "firstMillis"))
        failed |= json_object_set_new(summary, "firstMillis", json_integer(first));
    if (is_latest)
        failed |= json_object_set_new(summary, "lastMillis", json_integer(record->epoch_millis));
    failed |= keep_latest(summary, record, "ProcessInfo", "info");
    failed |= keep_latest(summary, record, "AgentStatus", "agentStatus");
    failed |= keep_latest(summary, record, "CpuAndMemory", "cpuAndMemory");
    return failed ? -ENOMEM : 0;
}

json_t *process_summary_brief(json_t *summary)
{
    json_t *brief = json_copy(summary);
    json_object_del(brief, "info");
    json_object_del(brief, "agentStatus");
    json_object_del(brief, "cpuAndMemory");
    return brief;
}

bool process_silence_is_long(const json_t *summary, int64_t silence_millis)
{
    const json_t *status = json_object_get(summary, "agentStatus");
    const int64_t interval = jp_field_integer(status, "intervalMillis");
    const int64_t per_interval = (silence_millis - DELIVERY_SLACK_MILLIS) / MISSED_INTERVALS;
    return per_interval > (interval > 0 ? interval : DEFAULT_INTERVAL_MILLIS);
}

const char *process_status(const json_t *summary, int64_t now_millis)
{
    const json_t *status = json_object_get(summary, "agentStatus");
    if (json_is_true(json_object_get(status, "stopped")))
        return "stopped";
    if (json_is_true(json_object_get(status, "final")))
        return "exited";
    const int64_t silence = now_millis - jp_field_integer(summary, "lastMillis");
    return process_silence_is_long(summary, silence) ? "vanished" : "live";
}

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
    struct budget *budget = listing->query->stacks.selection.budget;
    if (budget_check_time(budget) != 0)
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
    return budget_hold(budget, BRIEF_BYTES + json_string_length(json_object_get(brief, PRINTED)));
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

#include "query/processes.h"

#include "select/process.h"
#include "select/process_exit.h"

#include <errno.h>
#include <string.h>

#define SUMMARIES_AT_ONCE 256

struct scan {
    struct processes *processes;
    size_t total;
};

static int add_process(void *context, const struct listed_process *process)
{
    struct scan *scan = context;
    scan->total++;
    return shortlist_offer(&scan->processes->list, process, scan->processes->limits);
}

int processes_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct processes *processes = result;
    *processes = (struct processes){
        .is_brief = query->listing.is_brief,
        .list = {query->listing.order, query->listing.descends, .length = listing_page_end(query)},
        .source = source,
        .limits = query->stacks.selection.limits,
    };
    struct scan scan = {processes, 0};
    const int status = listing_scan(query, source, add_process, &scan, error);
    if (status != 0)
        return status;
    shortlist_finish(&processes->list);
    if (processes->list.count > query->listing.offset) {
        processes->items = processes->list.items + query->listing.offset;
        processes->count = processes->list.count - query->listing.offset;
    }
    listing_note_page(query, processes->count, scan.total, "processes");
    return 0;
}

void processes_free(void *result)
{
    shortlist_free(&((struct processes *)result)->list);
}

int processes_explain_empty(struct query *query, struct source *source, struct jp_error *error)
{
    const char *status = query->listing.statuses ? " has that status" : "";
    const char *cause = query->listing.causes ? " has ended for that cause" : "";
    const char *words = query->search ? " has all the words of the search" : "";
    if (*status || *cause || *words)
        jp_fail(&query->notice, 0, "no process in the selection%s%s%s%s%s", status,
                *status && *cause ? " and" : "", cause, (*status || *cause) && *words ? " and" : "",
                words);
    return 0;
}

/* Text is a fraction of the size of parsed JSON. */
struct chunk {
    json_t *statuses; /* Both are by UUID. */
    json_t *texts;
    struct query_limits *limits;
};

static int encode_summary(void *context, json_t *summary)
{
    const struct chunk *chunk = context;
    const char *uuid = jp_field_text(summary, "processUuid");
    json_auto_t *shown = process_summary_shown(summary);
    const enum process_status status = (enum process_status)jp_field_integer(chunk->statuses, uuid);
    json_auto_t *exit = NULL;
    if (json_object_set_new(shown, "status", json_string(process_status_names[status])) != 0 ||
        process_exit_of_summary(summary, status, &exit) != 0 ||
        (exit && json_object_set(shown, STATUS_EXIT, exit) != 0))
        return -ENOMEM;
    JP_AUTO_FREE char *text = json_dumps(shown, JSON_COMPACT);
    if (!text || json_object_set_new(chunk->texts, uuid, json_string_nocheck(text)) != 0)
        return -ENOMEM;
    return query_limits_check_time(chunk->limits) != 0
               ? -E2BIG
               : query_limits_hold(chunk->limits, strlen(text));
}

static int read_some(const struct processes *processes, const struct listed_process *items,
                     size_t count, whole_visitor visit, void *context, struct jp_error *error)
{
    json_auto_t *uuids = json_array();
    json_auto_t *statuses = json_object();
    json_auto_t *texts = json_object();
    for (size_t i = 0; i < count; i++) {
        const char *uuid = items[i].row->texts[PROCESS_UUID];
        if (json_array_append_new(uuids, json_string(uuid)) != 0 ||
            json_object_set_new(statuses, uuid, json_integer(items[i].status)) != 0)
            return -ENOMEM;
    }
    struct chunk chunk = {statuses, texts, processes->limits};
    const size_t held_before = chunk.limits->held_bytes;
    int result =
        processes->source->summaries(processes->source, uuids, encode_summary, &chunk, error);
    for (size_t i = 0; i < count && result == 0; i++) {
        /* Retention may have removed it since it was listed. */
        const char *text = jp_field_text(texts, items[i].row->texts[PROCESS_UUID]);
        result = text ? visit(context, text) : 0;
    }
    chunk.limits->held_bytes = held_before;
    return result;
}

int processes_read_whole(const struct processes *processes, whole_visitor visit, void *context,
                         struct jp_error *error)
{
    int result = 0;
    for (size_t at = 0; at < processes->count && result == 0; at += SUMMARIES_AT_ONCE)
        result = read_some(processes, processes->items + at,
                           JP_MIN(processes->count - at, SUMMARIES_AT_ONCE), visit, context, error);
    return result;
}

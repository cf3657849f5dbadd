#include "query/processes.h"

#include "select/process.h"
#include "select/selection.h"

#include <errno.h>
#include <string.h>

/* About what a brief summary takes. */
#define BRIEF_BYTES 2048

struct listing {
    const struct query *query;
    struct jp_buffer items;
};

static struct memory_use memory_use(const json_t *used, const json_t *limit)
{
    return (struct memory_use){json_is_number(used) ? json_number_value(used) : -1,
                               json_number_value(limit)};
}

static int add_if_selected(void *context, json_t *summary)
{
    struct listing *listing = context;
    const struct query *query = listing->query;
    struct query_limits *limits = query->stacks.selection.limits;
    if (query_limits_check_time(limits) != 0)
        return -E2BIG;
    if (!selection_has_summary(&query->stacks.selection, summary))
        return 0;
    json_auto_t *copy = json_copy(summary);
    const char *status = process_status(summary, query->now_millis);
    if (json_object_set_new(copy, "status", json_string(status)) != 0 ||
        !jp_buffer_reserve(&listing->items, sizeof(struct listed_process)))
        return -ENOMEM;
    const json_t *last = json_object_get(summary, "cpuAndMemory");
    const json_t *container = json_object_get(last, "container");
    const bool is_whole = query->view == PROCESSES_WHOLE;
    const struct listed_process process = {
        .brief = process_summary_brief(copy),
        .encoded = is_whole ? json_dumps(copy, JSON_COMPACT) : NULL,
        .sent_final =
            json_is_true(json_object_get(json_object_get(summary, "agentStatus"), "final")),
        .vanished = strcmp(status, "vanished") == 0,
        .last_heap = memory_use(json_object_get(last, "heapMemoryTotalUsed"),
                                json_object_get(last, "heapMemoryMax")),
        .last_rss = memory_use(json_object_get(last, "vmRSS"),
                               json_object_get(container, "memoryLimitBytes")),
    };
    jp_buffer_append(&listing->items, &process, sizeof(process));
    if (!process.brief || (is_whole && !process.encoded))
        return -ENOMEM;
    return query_limits_hold(limits, BRIEF_BYTES + (is_whole ? strlen(process.encoded) : 0));
}

static int compare_key(const json_t *a, const json_t *b, const char *key)
{
    return strcmp(filter_value(key, a, NULL), filter_value(key, b, NULL));
}

static int compare_processes(const void *left, const void *right)
{
    const json_t *a = ((const struct listed_process *)left)->brief;
    const json_t *b = ((const struct listed_process *)right)->brief;
    const int by_service = compare_key(a, b, "service");
    if (by_service != 0)
        return by_service;
    const int64_t later = jp_field_integer(a, "firstMillis") - jp_field_integer(b, "firstMillis");
    return later != 0 ? (later > 0) - (later < 0) : compare_key(a, b, "process");
}

int processes_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct processes *processes = result;
    struct listing listing = {.query = query};
    const int status =
        source->processes(source, &query->stacks.selection, add_if_selected, &listing, error);
    processes->items = (struct listed_process *)listing.items.data;
    processes->count = listing.items.size / sizeof(*processes->items);
    query->found = processes->count > 0;
    if (status == 0 && query->found)
        qsort(processes->items, processes->count, sizeof(*processes->items), compare_processes);
    return status;
}

void processes_free(void *result)
{
    struct processes *processes = result;
    for (size_t i = 0; i < processes->count; i++) {
        json_decref(processes->items[i].brief);
        free(processes->items[i].encoded);
    }
    free(processes->items);
}

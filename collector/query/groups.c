#include "query/groups.h"

#include "select/selection.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum group_order {
    GROUPS_BY_STATUS,
    GROUPS_BY_NAME,
    GROUPS_BY_SERVICE,
    GROUPS_BY_ROLE,
    GROUPS_BY_PROCESSES,
    GROUPS_BY_FIRST,
    GROUPS_BY_LAST,
};
const char *const group_order_names[] = {"status",    "name",  "service", "role",
                                         "processes", "first", "last",    NULL};

struct scan {
    const struct query *query;
    struct groups *groups;
    struct jp_buffer key;
};

static void count(struct process_counts *counts, const struct listed_process *process)
{
    const struct process_row *row = process->row;
    if (counts->processes++ == 0 || row->first_millis < counts->first_millis)
        counts->first_millis = row->first_millis;
    counts->last_millis = JP_MAX(counts->last_millis, row->last_millis);
    counts->by_status[process->status]++;
    counts->with_warnings += row->texts[PROCESS_PROBLEMS] != NULL;
    if (process->status == PROCESS_LIVE && !isnan(row->numbers[PROCESS_CORES]))
        counts->live_cores += row->numbers[PROCESS_CORES];
}

static void note_distinct(struct jp_intern *values, const char *value)
{
    if (*value)
        jp_intern(values, value, strlen(value));
}

/* A key is a byte and the group's value. The byte keeps a service apart from an equal appId. */
static void put_key(struct jp_buffer *key, const char *by, const struct process_row *row)
{
    const bool by_application = by && strcmp(by, GROUP_BY_APPLICATION) == 0;
    const bool by_service = by_application && !*process_text(row, PROCESS_APP_ID);
    if (by_application)
        by = by_service ? "service" : "appId";
    key->size = 0;
    jp_buffer_puts(key, by_service ? "s" : "v");
    jp_buffer_puts(key, by ? filter_row_value(by, row) : "");
}

static int add_process(void *context, const struct listed_process *process)
{
    struct scan *scan = context;
    struct groups *groups = scan->groups;
    struct query_limits *limits = scan->query->stacks.selection.limits;
    put_key(&scan->key, scan->query->stacks.by, process->row);
    if (scan->key.failed)
        return -ENOMEM;
    const uint32_t number = jp_intern(&groups->values, scan->key.data, scan->key.size);
    if (number == groups->all.size / sizeof(struct group)) {
        const struct group group = {
            .newest = {BY_FIRST, .descends = true, .length = 1},
            .members = {BY_STATUS, .length = scan->query->listing.members},
        };
        jp_buffer_append(&groups->all, &group, sizeof(group));
    }
    note_distinct(&groups->services, process_text(process->row, PROCESS_SERVICE));
    note_distinct(&groups->applications, process_text(process->row, PROCESS_APP_ID));
    if (groups->values.failed || groups->all.failed || groups->services.failed ||
        groups->applications.failed)
        return -ENOMEM;
    struct group *group = (struct group *)groups->all.data + number;
    count(&group->counts, process);
    count(&groups->total, process);
    const int result = shortlist_offer(&group->newest, process, limits);
    return result == 0 ? shortlist_offer(&group->members, process, limits) : result;
}

static int64_t sort_number(const struct group *group, enum group_order order)
{
    switch (order) {
    case GROUPS_BY_STATUS:
        return group->counts.by_status[PROCESS_LIVE] == 0;
    case GROUPS_BY_PROCESSES:
        return (int64_t)group->counts.processes;
    case GROUPS_BY_FIRST:
        return group->counts.first_millis;
    case GROUPS_BY_LAST:
        return group->counts.last_millis;
    default:
        return 0;
    }
}

static int compare_newest(const struct group *a, const struct group *b, enum process_text text)
{
    return strverscmp(process_text(a->newest.items->row, text),
                      process_text(b->newest.items->row, text));
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const struct group *a = left;
    const struct group *b = right;
    const struct listing_request *request = context;
    const int64_t more = sort_number(a, request->order) - sort_number(b, request->order);
    int order = (more > 0) - (more < 0);
    if (request->order == GROUPS_BY_NAME)
        order = strverscmp(a->value, b->value);
    else if (request->order == GROUPS_BY_SERVICE || request->order == GROUPS_BY_ROLE)
        order =
            compare_newest(a, b, request->order == GROUPS_BY_ROLE ? PROCESS_ROLE : PROCESS_SERVICE);
    if (order != 0)
        return (order > 0) == request->descends ? -1 : 1;
    order = strverscmp(a->value, b->value);
    return order != 0 ? order : compare_newest(a, b, PROCESS_UUID);
}

int groups_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct groups *groups = result;
    struct scan scan = {.query = query, .groups = groups};
    const int status = listing_scan(query, source, add_process, &scan, error);
    jp_buffer_free(&scan.key);
    if (status != 0)
        return status;
    struct group *all = (struct group *)groups->all.data;
    const uint32_t total = groups->values.count;
    for (uint32_t i = 0; i < total; i++) {
        all[i].value = (const char *)jp_intern_entry(&groups->values, i) + 1;
        shortlist_finish(&all[i].newest);
        shortlist_finish(&all[i].members);
    }
    if (total > query->listing.offset) {
        qsort_r(all, total, sizeof(*all), compare_groups, &query->listing);
        groups->items = all + query->listing.offset;
        groups->count = JP_MIN(total, listing_page_end(query)) - query->listing.offset;
    }
    groups->has_members = query->listing.members > 0;
    listing_note_page(query, groups->count, total, "groups");
    return 0;
}

void groups_free(void *result)
{
    struct groups *groups = result;
    struct group *all = (struct group *)groups->all.data;
    for (size_t i = 0; i < groups->all.size / sizeof(*all); i++) {
        shortlist_free(&all[i].newest);
        shortlist_free(&all[i].members);
    }
    jp_buffer_free(&groups->all);
    jp_intern_free(&groups->values);
    jp_intern_free(&groups->services);
    jp_intern_free(&groups->applications);
}

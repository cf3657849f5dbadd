#include "query/slow.h"

#include "jvmpulse/model/calls.h"
#include "query/calls.h"
#include "select/selection.h"
#include "support/message.h"
#include "support/units.h"

#include <errno.h>

#define CALLS_TO_READ 20
#define CALLS_TO_PROCESS 100
#define DEPTH_TO_READ 10

struct scan {
    struct query *query;
    struct slow_list list;
    struct jp_buffer labels;
    size_t selected;
};

int slow_prepare(struct query *query, struct jp_error *error)
{
    if (query->limit > SLOW_MAX_CALLS)
        return jp_fail(error, -EINVAL, "slow lists %d calls at most", SLOW_MAX_CALLS);
    return calls_prepare(query, error);
}

static bool is_selected(void *context, const json_t *call)
{
    struct scan *scan = context;
    struct query *query = scan->query;
    scan->labels.size = 0;
    for (const char *const *key = query->type->keys; *key; key++) {
        if (jp_field_text(call, *key))
            jp_labels_put(&scan->labels, *key, jp_field_text(call, *key));
    }
    const int64_t nanos = jp_field_integer(call, "durationNanos");
    const bool passes =
        selection_has_label_set(&query->stacks.selection, jp_labels_in(&scan->labels)) &&
        nanos >= query->slower_than_nanos &&
        (query->faster_than_nanos == NO_BOUND || nanos < query->faster_than_nanos);
    scan->selected += passes;
    return passes;
}

static int add_record(void *context, const struct jp_record *record)
{
    struct scan *scan = context;
    const int result = slow_list_add(&scan->list, record->json, record->is_rollup);
    return scan->labels.failed ? -ENOMEM : result;
}

/* Whether a call with this name, as in slow_list.omitted, can pass the filters. */
static bool may_select(struct scan *scan, const char *name)
{
    const char *equals = strchr(name, '=');
    if (!equals)
        return true;
    const bool is_timed = strncmp(name, JP_LABEL_CALL "=", strlen(JP_LABEL_CALL "=")) == 0;
    const struct selection *selection = &scan->query->stacks.selection;
    return selection_allows(selection, JP_LABEL_CALL, is_timed ? equals + 1 : "") &&
           (is_timed || selection_allows(selection, JP_LABEL_ENDPOINT, equals + 1));
}

static void note_gaps(struct scan *scan, const json_t *calls, struct jp_buffer *remarks)
{
    const struct query *query = scan->query;
    const size_t count = json_array_size(calls);
    int64_t least = JP_MAX(query->slower_than_nanos, 1);
    if (count == scan->list.most)
        least = jp_field_integer(json_array_get(calls, count - 1), "durationNanos") + 1;
    int64_t longest = 0;
    const char *name;
    json_t *bound;
    json_object_foreach (scan->list.omitted, name, bound) {
        if (json_integer_value(bound) > longest && may_select(scan, name))
            longest = json_integer_value(bound);
    }
    if (query->faster_than_nanos != NO_BOUND)
        longest = JP_MIN(longest, query->faster_than_nanos);
    if (longest >= least)
        jp_buffer_printf(remarks,
                         "the list may lack calls of up to %s, since %s only the slowest of each "
                         "window%s",
                         format_nanos((double)longest).text,
                         query->reading.rollups > 0 ? "agents and rollups keep" : "an agent keeps",
                         query->reading.rollups > 0 ? " and slot" : "");
    if (query->limit == 0 && scan->selected > count)
        remarks_append(remarks, "only the slowest calls are listed, and --limit N lists more");
}

int slow_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct slow *slow = result;
    const bool is_to_read = query->view == SLOW_TO_READ;
    size_t length = is_to_read ? CALLS_TO_READ : CALLS_TO_PROCESS;
    length = query->limit > 0 ? query->limit : length;
    slow->depth = query->stacks.depth == 0 && is_to_read ? DEPTH_TO_READ : query->stacks.depth;
    query->stacks.selection.met_calls = &query->met_calls;
    struct scan scan = {.query = query};
    scan.list = (struct slow_list){.slowest = length,
                                   .most = length,
                                   .wants = is_selected,
                                   .context = &scan,
                                   .limits = &query->limits};
    int status =
        read_records(source, &query->stacks.selection, &query->reading, add_record, &scan, error);
    if (status == 0)
        status = slow_list_finish(&scan.list, &slow->list);
    JP_AUTO_BUFFER struct jp_buffer remarks = {0};
    if (status == 0)
        note_gaps(&scan, slow->list.calls, &remarks);
    jp_fail(&query->cut, 0, "%s", remarks.data ? remarks.data : "");
    query->found = json_array_size(slow->list.calls) > 0;
    slow_list_free(&scan.list);
    jp_buffer_free(&scan.labels);
    return status;
}

void slow_free(void *result)
{
    slow_calls_free(&((struct slow *)result)->list);
}

int slow_explain_empty(struct query *query, struct source *source, struct jp_error *error)
{
    if (!query->met_calls.requests && !query->met_calls.timed)
        return calls_explain_no_request(query, source,
                                        "no request or timed call of 1 ms or more was seen", error);
    JP_AUTO_BUFFER struct jp_buffer filters = {0};
    calls_put_filters(query, &filters);
    return jp_fail(&query->notice, 0, "no call of 1 ms or more matches%s",
                   filters.data ? filters.data : "");
}

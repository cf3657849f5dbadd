#include "query/run.h"

#include "jvmpulse/model/kind.h"
#include "query/calls.h"
#include "query/names.h"
#include "select/selection.h"
#include "support/message.h"
#include "support/units.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MAX_VALUES_SHOWN 8

int query_run(struct query *query, struct source *source, struct jp_error *error)
{
    query_limits_start(&query->limits);
    query->result = calloc(1, query->type->result_size);
    int result = query->result ? 0 : -ENOMEM;
    if (source->freeze)
        source->freeze(source, true);
    if (result == 0 && !source->reads_once)
        result = names_check(query, source, error);
    if (result == 0)
        result = query->type->run(query, source, query->result, error);
    if (result == 0 && source->reads_once)
        result = names_check(query, source, error);
    if (source->freeze)
        source->freeze(source, false);
    return query_outcome(query, result, error);
}

static int stop_at_once(void *context, const struct process_row *row)
{
    return 1;
}

/* Returns 1 if a process of any time passes the filter, which may be NULL; else 0 or a failure. */
static int has_process(struct query *query, struct source *source, const struct filter *filter,
                       process_visitor visit, void *context, struct jp_error *error)
{
    const struct selection selection = {.from_millis = INT64_MIN,
                                        .to_millis = INT64_MAX,
                                        .filters = filter,
                                        .filter_count = filter != NULL,
                                        .limits = &query->limits};
    return source->processes(source, &selection, visit, context, error);
}

struct seen_values {
    const char *key;
    json_t *shown;
    struct jp_buffer list;
};

static int note_value(void *context, const struct process_row *row)
{
    struct seen_values *seen = context;
    const char *value = filter_row_value(seen->key, row);
    if (*value && !json_object_get(seen->shown, value)) {
        list_append(&seen->list, json_object_size(seen->shown) < MAX_VALUES_SHOWN ? value : "...");
        json_object_set(seen->shown, value, json_true());
    }
    return json_object_size(seen->shown) > MAX_VALUES_SHOWN;
}

/* Returns 1 if some process passes the filter. If none does, the notice lists the values there are.
 */
static int check_filter(struct query *query, struct source *source, const struct filter *filter,
                        struct jp_error *error)
{
    int result = has_process(query, source, filter, stop_at_once, NULL, error);
    if (result != 0)
        return result;
    struct seen_values seen = {filter->key, json_object(), {0}};
    result = has_process(query, source, NULL, note_value, &seen, error);
    jp_fail(&query->notice, 0, "no process has %s=%s; values seen: %s", filter->key, filter->value,
            seen.list.data ? seen.list.data : "none");
    json_decref(seen.shown);
    jp_buffer_free(&seen.list);
    return JP_MIN(result, 0);
}

struct time_span {
    int64_t first_millis;
    int64_t last_millis;
};

static int widen_span(void *context, const struct process_row *row)
{
    struct time_span *span = context;
    span->first_millis = JP_MIN(span->first_millis, row->first_millis);
    span->last_millis = JP_MAX(span->last_millis, row->last_millis);
    return 0;
}

/* Sets the notice to the reason why no process is selected. */
static int explain_processes(struct query *query, struct source *source, struct jp_error *error)
{
    struct selection any_time = query->stacks.selection;
    any_time.from_millis = INT64_MIN;
    any_time.to_millis = INT64_MAX;
    struct time_span span = {INT64_MAX, INT64_MIN};
    int result = source->processes(source, &any_time, widen_span, &span, error);
    if (result == 0 && span.first_millis <= span.last_millis)
        return jp_fail(&query->notice, 0,
                       "nothing in that time range; the records run from %s to %s",
                       format_time(span.first_millis).text, format_time(span.last_millis).text);
    if (result == 0)
        result = has_process(query, source, NULL, stop_at_once, NULL, error);
    jp_fail(&query->notice, 0, "%s",
            result > 0 ? "no process passes all the filters at once"
                       : "the source is empty: no agent has reported to it");
    for (size_t i = 0; i < any_time.filter_count && result > 0; i++) {
        if (!any_time.filters[i].per_sample && !any_time.filters[i].excludes)
            result = check_filter(query, source, &any_time.filters[i], error);
    }
    return JP_MIN(result, 0);
}

static void explain_profile(struct query *query)
{
    const char *kind = query->stacks.selection.kind;
    const struct jp_kind *declared = jp_kind_find(kind);
    JP_AUTO_BUFFER struct jp_buffer filters = {0};
    calls_put_filters(query, &filters);
    if (query->stacks.states == STATES_BUSY)
        jp_buffer_puts(&filters, " a thread that is not idle");
    else if (query->stacks.states != STATES_ALL)
        jp_buffer_puts(&filters, " that --state");
    if (filters.data)
        jp_fail(&query->notice, 0, "no %s samples match%s; --by KEY shows a key's values", kind,
                filters.data);
    else if (declared)
        jp_fail(&query->notice, 0, "no %s samples in the selection: %s", kind, declared->why_empty);
    else
        jp_fail(&query->notice, 0, "no %s samples in the selection", kind);
}

static int explain_type(struct query *query, struct source *source, struct jp_error *error)
{
    const struct selection *selection = &query->stacks.selection;
    int result = calls_explain_empty(query, source, error);
    if (result == 0 && !query->notice.text[0] && query->type->explain_empty)
        result = query->type->explain_empty(query, source, error);
    if (!query->notice.text[0] && selection->kind)
        explain_profile(query);
    if (!query->notice.text[0])
        jp_fail(&query->notice, 0, "no %s in the selection",
                selection->type ? selection->type : "record");
    return result;
}

/* Finds the part of the request that left the result empty, unless what it lacks may have. */
static int find_reason(struct query *query, struct source *source, bool lacks_some,
                       struct jp_error *error)
{
    const int result =
        source->processes(source, &query->stacks.selection, stop_at_once, NULL, error);
    if (result > 0 && !lacks_some)
        return explain_type(query, source, error);
    return result == 0 ? explain_processes(query, source, error) : JP_MIN(result, 0);
}

/* A notice travels in a header. */
static void make_ascii(struct jp_error *notice)
{
    for (char *at = notice->text; *at; at++) {
        if (*at < ' ' || *at > '~')
            *at = '?';
    }
}

/* Sets query->notice to what the run skipped, or to the reason why it found nothing. */
static int explain(struct query *query, struct source *source, struct jp_error *error)
{
    struct jp_error remarks;
    const bool has_remarks = query_remarks(query, &remarks);
    const struct reading *reading = &query->reading;
    const bool lacks_some = query->limits.skipped > 0 || query->cut.text[0] ||
                            reading->cut_span_millis > 0 ||
                            (reading->omits_sealed && reading->sealed_until_millis > 0);
    /* A run that knows the reason has given it. */
    const bool needs_reason = !query->found && !query->notice.text[0];
    const int result = needs_reason ? find_reason(query, source, lacks_some, error) : 0;
    const struct jp_error reason = query->found ? (struct jp_error){0} : query->notice;
    jp_fail(&query->notice, 0, "%s%s%s", remarks.text, has_remarks && reason.text[0] ? "; " : "",
            reason.text);
    make_ascii(&query->notice);
    return query_outcome(query, result, error);
}

const char *query_notice(const struct query *query)
{
    return query->notice.text[0] ? query->notice.text : NULL;
}

static void remark_on_rollups(const struct query *query, struct jp_buffer *out)
{
    const struct reading *reading = &query->reading;
    const bool is_unasked = query->stacks.selection.resolution != RESOLUTION_AUTO;
    struct jp_error remark = {0};
    const char *effect = query->stacks.lines ? ", which have no lines" : "";
    if (reading->omits_sealed)
        effect = ", which this result leaves out";
    if (reading->sealed_until_millis > 0 && (is_unasked || *effect))
        jp_fail(&remark, 0, "to make room, the store has kept only rollups of times before %s%s",
                format_time(reading->sealed_until_millis).text, effect);
    remarks_append(out, remark.text);
    jp_fail(
        &remark, 0,
        reading->lists_labels
            ? "the label %s has too many values for long rollups; --key lists it from finer data"
            : "for part of the range only rollups remain, and those have lost the label %s",
        reading->lost_label);
    remarks_append(out, reading->lost_label[0] ? remark.text : "");
    if (reading->cut_span_millis == 0 || reading->omits_sealed)
        return;
    jp_fail(&remark, 0,
            "at an end of the range only rollups of %" PRId64
            " minutes remain, and each counts whole in the range where it starts",
            reading->cut_span_millis / ROLLUP_MINUTE_MILLIS);
    remarks_append(out, remark.text);
}

const char *query_remarks(const struct query *query, struct jp_error *text)
{
    JP_AUTO_BUFFER struct jp_buffer remarks = {0};
    if (query->limits.skipped > 0)
        jp_buffer_printf(&remarks,
                         "profiles skipped because their encoding needs a newer jvmpulse: %zu",
                         (size_t)query->limits.skipped);
    remarks_append(&remarks, query->cut.text);
    calls_remark(query, &remarks);
    remark_on_rollups(query, &remarks);
    jp_fail(text, 0, "%s", remarks.data ? remarks.data : "");
    make_ascii(text);
    return remarks.size > 0 ? text->text : NULL;
}

int query_write(struct query *query, FILE *out, struct jp_error *error)
{
    struct limited_output output = {&query->limits, out};
    FILE *limited = query_limits_open_output(&output);
    const int result = limited ? query->format->render(query->result, limited, error) : -ENOMEM;
    if (limited)
        (void)fclose(limited); /* A failure shows in the limits or in `out`. */
    if (fflush(out) != 0 || ferror(out))
        return jp_fail(error, -EIO, "cannot write the result: %s", strerror(errno));
    return query_outcome(query, result, error);
}

int query_answer(struct query *query, struct source *source, FILE *out, struct jp_error *error)
{
    int result = query_run(query, source, error);
    if (result == 0)
        result = query_write(query, out, error);
    /* Last, because a result that streams is known to be empty only once it is written. */
    return result == 0 ? explain(query, source, error) : result;
}

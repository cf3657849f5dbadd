#include "query/run.h"

#include "jvmpulse/model/kind.h"
#include "query/names.h"
#include "select/process.h"
#include "select/selection.h"
#include "support/message.h"
#include "support/units.h"

#include <errno.h>
#include <string.h>

#define MAX_VALUES_SHOWN 8

int query_run(struct query *query, struct source *source, struct jp_error *error)
{
    query_limits_start(&query->limits);
    query->result = calloc(1, query->type->result_size);
    int result = query->result ? 0 : -ENOMEM;
    if (result == 0 && !source->reads_once)
        result = names_check(query, source, error);
    if (result == 0)
        result = query->type->run(query, source, query->result, error);
    if (result == 0 && source->reads_once)
        result = names_check(query, source, error);
    return query_outcome(query, result, error);
}

static int collect(void *summaries, json_t *summary)
{
    return json_array_append_new(summaries, process_summary_brief(summary)) == 0 ? 0 : -ENOMEM;
}

/* Whether some process passes the filter. If none does, the notice lists the values there are. */
static bool check_filter(const struct filter *filter, json_t *summaries, struct jp_error *notice)
{
    json_auto_t *shown = json_object();
    JP_AUTO_BUFFER struct jp_buffer values = {0};
    size_t i;
    json_t *summary;
    json_array_foreach (summaries, i, summary) {
        const char *value = filter_value(filter->key, summary, NULL);
        if (strcmp(value, filter->value) == 0)
            return true;
        if (*value && !json_object_get(shown, value) &&
            json_object_size(shown) <= MAX_VALUES_SHOWN) {
            list_append(&values, json_object_size(shown) < MAX_VALUES_SHOWN ? value : "...");
            json_object_set(shown, value, json_true());
        }
    }
    jp_fail(notice, 0, "no process has %s=%s; values seen: %s", filter->key, filter->value,
            values.data ? values.data : "none");
    return false;
}

static bool check_processes(const struct selection *selection, json_t *summaries,
                            struct jp_error *notice)
{
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    size_t i;
    json_t *summary;
    json_array_foreach (summaries, i, summary) {
        if (selection_has_summary(selection, summary))
            return true;
        if (selection_has_process(selection, summary)) {
            first = JP_MIN(first, jp_field_integer(summary, "firstMillis"));
            last = JP_MAX(last, jp_field_integer(summary, "lastMillis"));
        }
    }
    if (first <= last) {
        jp_fail(notice, 0, "nothing in that time range; the records run from %s to %s",
                format_time(first).text, format_time(last).text);
        return false;
    }
    jp_fail(notice, 0, "no process passes all the filters at once");
    for (i = 0; i < selection->filter_count; i++) {
        const struct filter *filter = &selection->filters[i];
        if (!filter->per_sample && !filter->excludes && !check_filter(filter, summaries, notice))
            break;
    }
    return false;
}

static void explain_profile(struct query *query)
{
    const char *kind = query->stacks.selection.kind;
    const struct jp_kind *declared = jp_kind_find(kind);
    JP_AUTO_BUFFER struct jp_buffer filters = {0};
    for (size_t i = 0; i < query->stacks.selection.filter_count; i++) {
        const struct filter *filter = &query->filters[i];
        if (filter->per_sample)
            jp_buffer_printf(&filters, " %s%s=%s", filter->key, filter->excludes ? "!" : "",
                             filter->value);
    }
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

static void explain_type(struct query *query)
{
    const struct selection *selection = &query->stacks.selection;
    if (query->type->explain_empty)
        query->type->explain_empty(query);
    else if (selection->kind)
        explain_profile(query);
    if (!query->notice.text[0])
        jp_fail(&query->notice, 0, "no %s in the selection",
                selection->type ? selection->type : "record");
}

/* Finds the part of the request that left the result empty. */
static int find_reason(struct query *query, struct source *source, struct jp_error *error)
{
    const struct selection everything = {
        .from_millis = INT64_MIN, .to_millis = INT64_MAX, .limits = &query->limits};
    json_auto_t *summaries = json_array();
    const int result = source->processes(source, &everything, collect, summaries, error);
    if (result != 0)
        return result;
    if (json_array_size(summaries) == 0)
        jp_fail(&query->notice, 0, "the source is empty: no agent has reported to it");
    else if (check_processes(&query->stacks.selection, summaries, &query->notice))
        explain_type(query);
    return 0;
}

/* Sets query->notice to what the run skipped, or to the reason why it found nothing. */
static int explain(struct query *query, struct source *source, struct jp_error *error)
{
    if (query_skipped(query, &query->notice) || query->found)
        return 0;
    /* A run that knows the reason has given it. */
    const int result = query->notice.text[0] ? 0 : find_reason(query, source, error);
    for (char *at = query->notice.text; *at; at++) {
        if (*at < ' ' || *at > '~')
            *at = '?';
    }
    return query_outcome(query, result, error);
}

const char *query_notice(const struct query *query)
{
    return query->found && query->limits.skipped == 0 ? NULL : query->notice.text;
}

const char *query_skipped(const struct query *query, struct jp_error *text)
{
    const size_t skipped = query->limits.skipped;
    if (skipped == 0)
        return NULL;
    jp_fail(text, 0, "profiles skipped because their encoding needs a newer jvmpulse: %zu",
            skipped);
    return text->text;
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

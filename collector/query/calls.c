#include "query/calls.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/model/kind.h"
#include "jvmpulse/text.h"
#include "query/flags.h"
#include "select/durations.h"
#include "select/process.h"
#include "select/selection.h"
#include "support/message.h"
#include "support/units.h"

#include <errno.h>
#include <string.h>

#define MAX_BOUND_NANOS (INT64_C(3650) * 86400 * 1000 * JP_NANOS_PER_MILLI)
/* Of more processes, nothing is said of their agents. */
#define MAX_AGENTS_ASKED 256
#define ENDPOINTS_OPTION "endpoints"

static int parse_duration(const struct flag_use *use)
{
    int64_t *nanos = use->field;
    if (jp_parse_duration(use->value, nanos) != 0 || *nanos > MAX_BOUND_NANOS)
        return jp_fail(use->error, -EINVAL, "--%s takes a duration such as 200ms, not \"%.80s\"",
                       use->name, use->value);
    return 0;
}

const struct query_flag flag_slower_than = {
    "slower-than", "DURATION", parse_duration, FIELD(int64_t, slower_than_nanos),
    .help = "only requests or timed calls that took at least this long"};
const struct query_flag flag_faster_than = {"faster-than", "DURATION", parse_duration,
                                            FIELD(int64_t, faster_than_nanos),
                                            .help = "only those that took less than this"};

/* To the next duration that samples have. NO_BOUND stays. */
static int64_t round_up(int64_t nanos)
{
    return nanos <= 0 ? nanos : jp_duration_floor(nanos - 1) + jp_duration_step(nanos - 1);
}

static size_t count_call_filters(const struct selection *selection, bool excluding)
{
    size_t count = 0;
    for (size_t i = 0; i < selection->filter_count; i++) {
        const struct filter *filter = &selection->filters[i];
        count += filter->excludes == excluding && strcmp(filter->key, JP_LABEL_CALL) == 0;
    }
    return count;
}

static bool splits_by_call(const struct query *query)
{
    return query->stacks.by && strcmp(query->stacks.by, JP_LABEL_CALL) == 0;
}

static void imply(struct selection *selection, struct filter *filters, struct filter filter)
{
    filter.value = "";
    filter.per_sample = filter.is_implied = true;
    filters[selection->filter_count++] = filter;
}

/* `filters` are the selection's own. */
static void select_calls(const struct query *query, struct selection *selection,
                         struct filter *filters)
{
    const bool names_calls = count_call_filters(selection, false) > 0;
    const bool wants_timed = splits_by_call(query) || count_call_filters(selection, true) > 0;
    if (!names_calls && !wants_timed && query->slower_than_nanos == NO_BOUND &&
        query->faster_than_nanos == NO_BOUND)
        return;
    selection->profiles = PROFILES_OF_CALLS;
    if (!names_calls)
        imply(selection, filters, (struct filter){JP_LABEL_CALL, .excludes = wants_timed});
    if (query->slower_than_nanos > 0)
        imply(selection, filters,
              (struct filter){JP_LABEL_DURATION, .test = FILTER_AT_LEAST,
                              .nanos = round_up(query->slower_than_nanos)});
    if (query->faster_than_nanos != NO_BOUND)
        imply(selection, filters,
              (struct filter){JP_LABEL_DURATION, .test = FILTER_BELOW,
                              .nanos = round_up(query->faster_than_nanos)});
}

int calls_refuse_level(const struct query *query, struct jp_error *error)
{
    if (query->stacks.selection.profiles != PROFILES_OF_CALLS &&
        query->baseline.profiles != PROFILES_OF_CALLS)
        return 0;
    return jp_fail(error, -EINVAL,
                   "the kind %.80s gives the state at a window's end, which belongs to no call, so "
                   "it takes no --slower-than, --faster-than or key call",
                   query->kind);
}

int calls_prepare(struct query *query, struct jp_error *error)
{
    if (query->faster_than_nanos != NO_BOUND &&
        query->faster_than_nanos <= JP_MAX(query->slower_than_nanos, 0))
        return jp_fail(error, -EINVAL, "--faster-than must be longer than %s",
                       query->slower_than_nanos > 0 ? "--slower-than" : "0");
    if (!query_type_reads_samples(query->type))
        return 0;
    select_calls(query, &query->stacks.selection, query->filters);
    if (query->type->has_baseline || query->baseline.filter_count > 0)
        select_calls(query, &query->baseline, query->baseline_filters);
    if (query->stacks.selection.profiles == PROFILES_OF_CALLS)
        query->stacks.selection.met_calls = &query->met_calls;
    const struct jp_kind *kind = jp_kind_find(query->kind);
    return kind && kind->is_level ? calls_refuse_level(query, error) : 0;
}

static const char *const bound_names[] = {"--slower-than", "--faster-than"};

static int64_t bound_at(const struct query *query, size_t index)
{
    return index == 0 ? query->slower_than_nanos : query->faster_than_nanos;
}

void calls_put_filters(const struct query *query, struct jp_buffer *out)
{
    for (size_t i = 0; i < query->stacks.selection.filter_count; i++) {
        const struct filter *filter = &query->filters[i];
        if (filter->per_sample && !filter->is_implied)
            jp_buffer_printf(out, " %s%s=%s", filter->key, filter->excludes ? "!" : "",
                             filter->value);
    }
    for (size_t i = 0; i < JP_COUNT(bound_names); i++) {
        if (bound_at(query, i) != NO_BOUND)
            jp_buffer_printf(out, " %s %s", bound_names[i],
                             format_duration_flag(bound_at(query, i)).text);
    }
}

static bool may_overlap(const struct query *query)
{
    const struct selection *selection = &query->stacks.selection;
    return selection->profiles == PROFILES_OF_CALLS && query->found && !splits_by_call(query) &&
           count_call_filters(selection, false) != 1;
}

void calls_remark(const struct query *query, struct jp_buffer *remarks)
{
    if (!query_type_reads_samples(query->type))
        return;
    struct jp_error remark;
    for (size_t i = 0; i < JP_COUNT(bound_names); i++) {
        const int64_t given = bound_at(query, i);
        const int64_t used = round_up(given);
        jp_fail(&remark, 0,
                "%s was rounded up to %s, since samples have durations of two digits, in steps of "
                "0.1 ms or more",
                bound_names[i], format_duration_flag(used).text);
        remarks_append(remarks, used != given ? remark.text : "");
        if (query->reading.rounded_rollups == 0 || used <= 0 || duration_coarse_floor(used) == used)
            continue;
        jp_fail(&remark, 0,
                "rollups have coarser durations, so for part of the range %s was rounded up to %s",
                bound_names[i], format_duration_flag(duration_coarse_ceiling(used)).text);
        remarks_append(remarks, remark.text);
    }
    if (may_overlap(query))
        remarks_append(remarks,
                       "a sample inside several of the selected calls counts once for each");
}

/* What the latest AgentStatus records of the selected processes say. */
struct agents {
    json_t *uuids;
    size_t older;
    size_t turned_off;
    struct jp_error fault; /* Why one of them cannot time requests. */
};

static int note_process(void *context, const struct process_row *row)
{
    struct agents *agents = context;
    if (json_array_append_new(agents->uuids, json_string(row->texts[PROCESS_UUID])) != 0)
        return -ENOMEM;
    return json_array_size(agents->uuids) > MAX_AGENTS_ASKED;
}

/* Takes a key of `off`: `integrations` for all, or `integration.NAME` for one framework. */
static bool may_hide_requests(const char *key)
{
    static const char *const keys[] = {
        ENDPOINTS_OPTION,
        "integrations",
        "integration.grpc",
        "integration.jdk-httpserver",
        "integration.jersey",
        "integration.jetty",
        "integration.resteasy",
        "integration.servlet",
        "integration.spring-functions",
        "integration.spring-mvc",
        "integration.tomcat",
    };
    for (size_t i = 0; i < JP_COUNT(keys); i++) {
        if (strcmp(key, keys[i]) == 0)
            return true;
    }
    return false;
}

static int note_agent(void *context, json_t *summary)
{
    struct agents *agents = context;
    const json_t *status = json_object_get(summary, SUMMARY_STATUS);
    const json_t *settings = json_object_get(status, "settings");
    const json_t *option = json_object_get(settings, ENDPOINTS_OPTION);
    agents->older += settings && !option;
    agents->turned_off += json_is_false(option) ||
                          (json_is_string(option) && strcmp(json_string_value(option), "off") == 0);
    const char *key;
    json_t *reason;
    json_object_foreach (json_object_get(status, "off"), key, reason) {
        if (may_hide_requests(key) && json_is_string(reason))
            jp_fail(&agents->fault, 0, "an agent reports that %.60s is off: %.300s", key,
                    json_string_value(reason));
    }
    return 0;
}

/* `usual` is the cause where the agents tell of none. */
static int explain_agents(struct query *query, struct source *source, const char *finding,
                          bool of_requests, const char *usual, struct jp_error *error)
{
    json_auto_t *uuids = json_array();
    struct agents agents = {.uuids = uuids};
    int result = source->processes(source, &query->stacks.selection, note_process, &agents, error);
    if (result == 0)
        result = source->summaries(source, uuids, note_agent, &agents, error);
    const char *cause = usual;
    if (agents.older == json_array_size(uuids))
        cause = "the agent is too old to follow requests and calls";
    else if (of_requests && agents.older + agents.turned_off == json_array_size(uuids))
        cause = "the JVM ran with endpoints=off";
    else if (of_requests && agents.fault.text[0])
        cause = agents.fault.text;
    jp_fail(&query->notice, 0, "%s: %s", finding, cause);
    return JP_MIN(result, 0);
}

int calls_explain_no_request(struct query *query, struct source *source, const char *finding,
                             struct jp_error *error)
{
    return explain_agents(query, source, finding, true,
                          "the agent times the requests of servlets, gRPC and the JDK's HTTP "
                          "server, once they have ended",
                          error);
}

int calls_explain_empty(struct query *query, struct source *source, struct jp_error *error)
{
    const struct selection *selection = &query->stacks.selection;
    if (selection->profiles != PROFILES_OF_CALLS)
        return 0;
    const bool of_requests = selection_allows(selection, JP_LABEL_CALL, "");
    if (of_requests ? query->met_calls.requests : query->met_calls.timed)
        return 0;
    struct jp_error finding;
    jp_fail(&finding, 0, "no %.80s%ssample was taken inside a %s",
            selection->kind ? selection->kind : "", selection->kind ? " " : "",
            of_requests ? "request" : "timed method");
    if (of_requests && query->met_calls.timed)
        return jp_fail(&query->notice, 0,
                       "%s, only inside timed methods: name one with --where call=CLASS.METHOD; "
                       "--by call lists them",
                       finding.text);
    return explain_agents(query, source, finding.text, of_requests,
                          of_requests ? "none has ended, or none had such a sample; "
                                        "`jvmpulse endpoints` counts the requests"
                                      : "the agent's methods= option chooses what to time",
                          error);
}

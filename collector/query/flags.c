#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "query/print.h"
#include "query/request.h"
#include "select/selection.h"

#include <errno.h>
#include <string.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define FOR_LISTS (FOR_PROCESSES | FOR_METHODS | FOR_TIMELINE | FOR_LABELS | FOR_APPLICATION)

const struct query_format query_formats[] = {
    {"table", PLAIN_TEXT, FORMAT_TABLE, FOR_LISTS, NULL},
    {"json", "application/json", FORMAT_JSON, FOR_LISTS, NULL},
    {"csv", "text/csv; charset=utf-8", FORMAT_CSV, FOR_METHODS, NULL},
    {"jsonl", "application/x-ndjson", FORMAT_JSON_LINES, FOR_RECORDS, NULL},
    {"top", PLAIN_TEXT, FORMAT_TOP, FOR_TREES, NULL},
    {"collapsed", PLAIN_TEXT, FORMAT_COLLAPSED, FOR_PROFILE, NULL},
    {"tree", "application/json", FORMAT_TREE, FOR_TREES, NULL},
    {"frames", "application/json", FORMAT_FRAMES, FOR_TREES, NULL},
    {"stacks", PLAIN_TEXT, FORMAT_STACKS, FOR_PROFILE, NULL},
    {"stacks-json", "application/json", FORMAT_STACKS_JSON, FOR_PROFILE, NULL},
    {"html", "text/html; charset=utf-8", FORMAT_HTML, FOR_PROFILE, "jvmpulse.html"},
    {"pprof", "application/octet-stream", FORMAT_PPROF, FOR_PROFILE, "jvmpulse.pb.gz"},
    {"speedscope", "application/json", FORMAT_SPEEDSCOPE, FOR_PROFILE, "jvmpulse.speedscope.json"},
    {0},
};

const struct profile_kind profile_kinds[] = {
    {"cpu", "nanoseconds", "the JVM was idle, or ran with cpu=off"},
    {"wall", "nanoseconds", "no window starts in the range, or the JVM ran with wall=off"},
    {"lock", "nanoseconds", "no thread waited for a lock, or the JVM ran with lock=off"},
    {"alloc", "bytes", "little was allocated, or the JVM ran with alloc=off"},
    {"live", "bytes",
     "no sampled object has outlived a collection, or the JVM ran without live=on"},
    {0},
};

/* Returns the index of `value` in the NULL-terminated `names`, or -EINVAL. */
static int choose(const char *what, const char *value, const char *const *names,
                  struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer valid = {0};
    for (int i = 0; names[i]; i++) {
        if (strcasecmp(names[i], value) == 0)
            return i;
        list_append(&valid, names[i]);
    }
    return fail_unknown(error, what, value, &valid);
}

static int parse_format(struct query *query, char *value, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer valid = {0};
    for (const struct query_format *format = query_formats; format->name; format++) {
        if (!(format->commands & query->command->bit))
            continue;
        if (strcasecmp(format->name, value) == 0) {
            query->format = format;
            return 0;
        }
        list_append(&valid, format->name);
    }
    return fail_unknown(error, "format", value, &valid);
}

static int parse_kind(struct query *query, char *value, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer valid = {0};
    for (const struct profile_kind *kind = profile_kinds; kind->name; kind++) {
        if (strcasecmp(kind->name, value) == 0) {
            query->kind = kind;
            return 0;
        }
        list_append(&valid, kind->name);
    }
    return fail_unknown(error, "kind", value, &valid);
}

static int parse_ranking(struct query *query, char *value, struct jp_error *error)
{
    const int index =
        choose("kind", value, (const char *[]){"cpu", "wall", "lock", "alloc", NULL}, error);
    return index < 0 ? index : parse_kind(query, value, error);
}

static int parse_rows(struct query *query, char *value, struct jp_error *error)
{
    static const char *const names[] = {"stage", "operator", NULL};
    const int index = choose("value of --by", value, names, error);
    if (index >= 0)
        query->application_by = names[index];
    return JP_MIN(index, 0);
}

/* Any type is accepted, because a newer agent's records are kept. */
static int parse_type(struct query *query, char *value, struct jp_error *error)
{
    static const char *const known[] = {
        "Profile", "MethodDuration", "MethodLatency", "MethodArgument", "CpuAndMemory",
        "IO",      "ThreadInfo",     "ProcessInfo",   "AgentStatus",    NULL};
    const int index = choose("type", value, known, &query->notice);
    query->stacks.selection.type = index >= 0 ? known[index] : jp_trim(value);
    return 0;
}

static int check_key(const struct query *query, const char *key, bool *per_sample,
                     struct jp_error *error)
{
    const int result = filter_key_check(key, per_sample, error);
    if (result == 0 && *per_sample && !(query->command->bit & FOR_SAMPLES))
        return jp_fail(error, -EINVAL,
                       "the key \"%s\" labels samples, so only profile, diff, timeline, "
                       "labels and application take it",
                       key);
    return result;
}

static int add_filter(const struct query *query, char *text, struct filter *filters, size_t *count,
                      struct jp_error *error)
{
    if (*count == QUERY_MAX_FILTERS)
        return jp_fail(error, -EINVAL, "a query may have %d filters at most", QUERY_MAX_FILTERS);
    char *equals = strchr(text, '=');
    if (!equals)
        return jp_fail(error, -EINVAL, "a filter is KEY=VALUE or KEY!=VALUE, not \"%.80s\"", text);
    const bool excludes = equals > text && equals[-1] == '!';
    equals[excludes ? -1 : 0] = '\0';
    struct filter *filter = &filters[(*count)++];
    *filter = (struct filter){.key = jp_trim(text), .value = equals + 1, .excludes = excludes};
    return check_key(query, filter->key, &filter->per_sample, error);
}

static int parse_where(struct query *query, char *value, struct jp_error *error)
{
    return add_filter(query, value, query->filters, &query->stacks.selection.filter_count, error);
}

static int parse_base_where(struct query *query, char *value, struct jp_error *error)
{
    return add_filter(query, value, query->baseline_filters, &query->baseline.filter_count, error);
}

static int parse_by(struct query *query, char *value, struct jp_error *error)
{
    bool per_sample;
    query->stacks.by = value;
    return check_key(query, value, &per_sample, error);
}

static int parse_method_split(struct query *query, char *value, struct jp_error *error)
{
    query->stacks.by = value;
    return strcmp(value, BY_OVERLOAD) == 0 ? 0 : parse_by(query, value, error);
}

static int parse_bound(const struct query *query, const char *value, int64_t *bound,
                       struct jp_error *error)
{
    if (parse_moment(value, query->now_millis, bound) == 0)
        return 0;
    return jp_fail(error, -EINVAL,
                   "\"%.80s\" is not a time; use RFC 3339 (2026-01-31T09:00:00Z), "
                   "epoch milliseconds, or an age (15m)",
                   value);
}

static int parse_from(struct query *query, char *value, struct jp_error *error)
{
    return parse_bound(query, value, &query->stacks.selection.from_millis, error);
}

static int parse_to(struct query *query, char *value, struct jp_error *error)
{
    return parse_bound(query, value, &query->stacks.selection.to_millis, error);
}

static int parse_base_from(struct query *query, char *value, struct jp_error *error)
{
    return parse_bound(query, value, &query->baseline.from_millis, error);
}

static int parse_base_to(struct query *query, char *value, struct jp_error *error)
{
    return parse_bound(query, value, &query->baseline.to_millis, error);
}

static int parse_state(struct query *query, char *value, struct jp_error *error)
{
    static const char *const names[] = {
        [STATES_ALL] = "full", [STATES_ON_CPU] = "on_cpu", [STATES_OFF_CPU] = "off_cpu", NULL};
    const int index = choose("state", value, names, error);
    if (index >= 0)
        query->stacks.states = (enum thread_states)index;
    return JP_MIN(index, 0);
}

static int parse_value(struct query *query, char *value, struct jp_error *error)
{
    const int index = choose("value", value, (const char *[]){"weight", "samples", NULL}, error);
    query->stacks.use_samples = index == 1;
    return JP_MIN(index, 0);
}

static int parse_per(struct query *query, char *value, struct jp_error *error)
{
    const int index = choose("period", value, (const char *[]){"minute", "total", NULL}, error);
    query->per_total = index == 1;
    return JP_MIN(index, 0);
}

static int parse_switch(const char *what, const char *value, bool *on, struct jp_error *error)
{
    static const char *const off_then_on[] = {"false", "true", "0", "1", "off", "on", NULL};
    const int index = *value ? choose(what, value, off_then_on, error) : 1;
    *on = index % 2 == 1;
    return JP_MIN(index, 0);
}

static int parse_lines(struct query *query, char *value, struct jp_error *error)
{
    return parse_switch("value of --lines", value, &query->stacks.lines, error);
}

static int parse_reverse(struct query *query, char *value, struct jp_error *error)
{
    return parse_switch("value of --reverse", value, &query->reverse, error);
}

static int parse_count(const char *flag, const char *value, uint32_t *count, struct jp_error *error)
{
    char *end;
    const long long number = strtoll(value, &end, 10);
    if (*end || number < 1)
        return jp_fail(error, -EINVAL, "%s takes a whole number from 1, not \"%.80s\"", flag,
                       value);
    *count = (uint32_t)JP_MIN(number, UINT32_MAX);
    return 0;
}

static int parse_depth(struct query *query, char *value, struct jp_error *error)
{
    return parse_count("--depth", value, &query->stacks.depth, error);
}

static int parse_limit(struct query *query, char *value, struct jp_error *error)
{
    return parse_count("--limit", value, &query->frames.limit, error);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): every parser has this signature. */
static int parse_time_limit(struct query *query, char *value, struct jp_error *error)
{
    int64_t nanos;
    if (jp_parse_duration(value, &nanos) != 0 || nanos < JP_NANOS_PER_MILLI)
        return jp_fail(error, -EINVAL, "--time-limit takes a time such as 5m, not \"%.80s\"",
                       value);
    query->limits.allowed_millis = nanos / JP_NANOS_PER_MILLI;
    return 0;
}

static int parse_percent(const char *flag, const char *value, double *percent,
                         struct jp_error *error)
{
    char *end;
    *percent = strtod(value, &end);
    const bool in_range = *percent >= 0 && *percent <= 100;
    if (end == value || (*end && strcmp(end, "%") != 0) || !in_range)
        return jp_fail(error, -EINVAL, "%s takes a percentage from 0 to 100, not \"%.80s\"", flag,
                       value);
    return 0;
}

static int parse_trim(struct query *query, char *value, struct jp_error *error)
{
    return parse_percent("--trim", value, &query->trim_percent, error);
}

static int parse_min_width(struct query *query, char *value, struct jp_error *error)
{
    return parse_percent("--min-width", value, &query->min_width_percent, error);
}

static int parse_focus(struct query *query, char *value, struct jp_error *error)
{
    jp_buffer_append(&query->focus, value, strlen(value) + 1);
    return query->focus.failed ? -ENOMEM : 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): every parser has this signature. */
static int parse_search(struct query *query, char *value, struct jp_error *error)
{
    query->frames.search = value;
    return 0;
}

static int parse_sort(struct query *query, char *value, struct jp_error *error)
{
    const char *const names[] = {[ORDER_SELF] = "self",
                                 [ORDER_TOTAL] = "total",
                                 [ORDER_NAME] = "name",
                                 [ORDER_CHANGE] = query->command->bit == FOR_DIFF ? "change" : NULL,
                                 NULL};
    const int index = choose("order", value, names, error);
    if (index >= 0)
        query->frames.order = (enum frame_order)index;
    return JP_MIN(index, 0);
}

const struct query_flag query_flags[] = {
    {"kind", "KIND", FOR_TREES | FOR_TIMELINE, parse_kind,
     "cpu (the default), wall, lock, alloc or live"},
    {"kind", "KIND", FOR_LABELS, parse_kind, "only cpu, wall, lock, alloc or live samples"},
    {"kind", "KIND", FOR_APPLICATION, parse_ranking,
     "rank by cpu (the default), wall, lock or alloc"},
    {"type", "TYPE", FOR_RECORDS, parse_type, "only this record type, such as CpuAndMemory"},
    {"format", "FORMAT", FOR_ALL, parse_format, "the form of the result"},
    {"where", "KEY=VALUE", FOR_ALL, parse_where, "filter, or KEY!=VALUE to exclude; repeatable"},
    {"from", "TIME", FOR_ALL, parse_from, "RFC 3339, epoch milliseconds, or an age such as 15m"},
    {"to", "TIME", FOR_ALL, parse_to, "the end of the range, not included"},
    {"base-where", "KEY=VALUE", FOR_DIFF, parse_base_where, "as --where, for the baseline"},
    {"base-from", "TIME", FOR_DIFF, parse_base_from, "as --from, for the baseline"},
    {"base-to", "TIME", FOR_DIFF, parse_base_to, "as --to, for the baseline"},
    {"by", "KEY", FOR_METHODS, parse_method_split,
     "split by overload, or by a key such as process or host"},
    {"per", "PERIOD", FOR_METHODS, parse_per, "a row for each minute (the default), or one total"},
    {"by", "KEY", FOR_TREES, parse_by, "split by a key, such as thread or host"},
    {"by", "KEY", FOR_APPLICATION, parse_rows,
     "stage or operator; by default, whichever the data has"},
    {"state", "STATE", FOR_SAMPLES & ~FOR_APPLICATION, parse_state,
     "for wall: full (the default), on_cpu or off_cpu"},
    {"depth", "N", FOR_TREES, parse_depth, "keep the innermost N frames"},
    {"trim", "PERCENT", FOR_TREES, parse_trim, "drop nodes below this share of their parent"},
    {"min-width", "PERCENT", FOR_TREES, parse_min_width,
     "drop nodes below this share of the focus"},
    {"reverse", NULL, FOR_TREES, parse_reverse,
     "turn stacks over, so that callers hang from callees"},
    {"focus", "FRAME", FOR_TREES, parse_focus, "zoom in; repeat it for each frame from the root"},
    {"search", "TEXT", FOR_TREES, parse_search,
     "find frames that contain this, in any letter case"},
    {"sort", "ORDER", FOR_PROFILE, parse_sort, "of frames: self (the default), total or name"},
    {"sort", "ORDER", FOR_DIFF, parse_sort, "change (the default), self, total or name"},
    {"limit", "N", FOR_TREES, parse_limit, "list only the first N frames or stacks"},
    {"limit", "N", FOR_APPLICATION, parse_limit, "list only the first N stages or operators"},
    {"lines", NULL, FOR_TREES, parse_lines, "add line numbers to frames"},
    {"value", "VALUE", FOR_TREES | FOR_TIMELINE, parse_value,
     "sum weight (the default) or samples"},
    {"time-limit", "TIME", FOR_ALL & ~FOR_RECORDS, parse_time_limit,
     "give up after this much CPU time, such as 5m"},
    {0},
};

const struct query_flag *query_flag_find(const struct query_command *command, const char *name)
{
    for (const struct query_flag *flag = query_flags; flag->name; flag++) {
        if ((flag->commands & command->bit) && strcmp(flag->name, name) == 0)
            return flag;
    }
    return NULL;
}

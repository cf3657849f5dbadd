#include "jvmpulse/text.h"
#include "query/print.h"
#include "query/request.h"
#include "query/selection.h"

#include <errno.h>
#include <string.h>

#define PLAIN_TEXT "text/plain; charset=utf-8"

const struct query_format query_formats[] = {
    {"table", PLAIN_TEXT, FORMAT_TABLE, FOR_PROCESSES | FOR_METHODS},
    {"json", "application/json", FORMAT_JSON, FOR_PROCESSES | FOR_METHODS},
    {"csv", "text/csv; charset=utf-8", FORMAT_CSV, FOR_METHODS},
    {"jsonl", "application/x-ndjson", FORMAT_JSON_LINES, FOR_RECORDS},
    {"top", PLAIN_TEXT, FORMAT_TOP, FOR_PROFILE},
    {"collapsed", PLAIN_TEXT, FORMAT_COLLAPSED, FOR_PROFILE},
    {"tree", "application/json", FORMAT_TREE, FOR_PROFILE},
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

static int parse_where(struct query *query, char *value, struct jp_error *error)
{
    struct selection *selection = &query->stacks.selection;
    if (selection->filter_count == QUERY_MAX_FILTERS)
        return jp_fail(error, -EINVAL, "a query may have %d filters at most", QUERY_MAX_FILTERS);
    char *equals = strchr(value, '=');
    if (!equals)
        return jp_fail(error, -EINVAL, "--where takes KEY=VALUE, not \"%.80s\"", value);
    *equals = '\0';
    struct filter *filter = &query->filters[selection->filter_count++];
    *filter = (struct filter){.key = jp_trim(value), .value = equals + 1};
    const int result = filter_key_check(filter->key, &filter->per_sample, error);
    if (result == 0 && filter->per_sample && query->command->bit != FOR_PROFILE)
        return jp_fail(error, -EINVAL, "the key \"%s\" labels samples, so only profile takes it",
                       filter->key);
    return result;
}

static int parse_by(struct query *query, char *value, struct jp_error *error)
{
    bool per_sample;
    query->stacks.by = value;
    return filter_key_check(value, &per_sample, error);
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

static int parse_lines(struct query *query, char *value, struct jp_error *error)
{
    static const char *const off_then_on[] = {"false", "true", "0", "1", "off", "on", NULL};
    const int index = *value ? choose("value of --lines", value, off_then_on, error) : 1;
    query->stacks.lines = index % 2 == 1;
    return JP_MIN(index, 0);
}

static int parse_depth(struct query *query, char *value, struct jp_error *error)
{
    char *end;
    const long long depth = strtoll(value, &end, 10);
    if (*end || depth < 1)
        return jp_fail(error, -EINVAL, "--depth takes a whole number from 1, not \"%.80s\"", value);
    query->stacks.depth = (uint32_t)JP_MIN(depth, UINT32_MAX);
    return 0;
}

static int parse_trim(struct query *query, char *value, struct jp_error *error)
{
    char *end;
    query->trim_percent = strtod(value, &end);
    const bool in_range = query->trim_percent >= 0 && query->trim_percent <= 100;
    if (end == value || (*end && strcmp(end, "%") != 0) || !in_range)
        return jp_fail(error, -EINVAL, "--trim takes a percentage from 0 to 100, not \"%.80s\"",
                       value);
    return 0;
}

const struct query_flag query_flags[] = {
    {"kind", "KIND", FOR_PROFILE, parse_kind, "cpu (the default), wall, lock, alloc or live"},
    {"type", "TYPE", FOR_RECORDS, parse_type, "only this record type, such as CpuAndMemory"},
    {"format", "FORMAT", FOR_ALL, parse_format, "the form of the result"},
    {"where", "KEY=VALUE", FOR_ALL, parse_where, "filter, such as service=checkout; repeatable"},
    {"from", "TIME", FOR_ALL, parse_from, "RFC 3339, epoch milliseconds, or an age such as 15m"},
    {"to", "TIME", FOR_ALL, parse_to, "the end of the range, not included"},
    {"per", "PERIOD", FOR_METHODS, parse_per, "a row for each minute (the default), or one total"},
    {"by", "KEY", FOR_PROFILE, parse_by, "split by a key, such as thread or host"},
    {"state", "STATE", FOR_PROFILE, parse_state, "for wall: full (the default), on_cpu or off_cpu"},
    {"depth", "N", FOR_PROFILE, parse_depth, "keep the innermost N frames"},
    {"trim", "PERCENT", FOR_PROFILE, parse_trim, "drop nodes below this share of their parent"},
    {"lines", NULL, FOR_PROFILE, parse_lines, "add line numbers to frames"},
    {"value", "VALUE", FOR_PROFILE, parse_value, "sum weight (the default) or samples"},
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

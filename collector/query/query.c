#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "query/print.h"
#include "query/request.h"
#include "query/shape.h"
#include "select/selection.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_STACK_DEPTH 10
#define DEFAULT_STACK_COUNT 10

struct record_printer {
    struct query *query;
    FILE *out;
};

static int print_record(void *context, const struct jp_record *record)
{
    const struct record_printer *printer = context;
    printer->query->found = true;
    const int result = print_json(printer->out, record->json);
    fputc('\n', printer->out);
    return ferror(printer->out) ? -EIO : result;
}

static int run_records(struct query *query, struct source *source, FILE *out,
                       struct jp_error *error)
{
    struct record_printer printer = {query, out};
    return selection_scan(&query->stacks.selection, source, print_record, &printer, error);
}

static const struct query_command commands[] = {
    {"processes", FOR_PROCESSES, NULL, run_processes},
    {"records", FOR_RECORDS, NULL, run_records},
    {"methods", FOR_METHODS, "MethodLatency", run_methods},
    {"profile", FOR_PROFILE, "Profile", run_profile},
    {"diff", FOR_DIFF, "Profile", run_diff},
    {"timeline", FOR_TIMELINE, "Profile", run_timeline},
    {"labels", FOR_LABELS, "Profile", run_labels},
    {"application", FOR_APPLICATION, "Profile", run_application},
};

const struct query_command *query_command_find(const char *name)
{
    for (size_t i = 0; i < JP_COUNT(commands); i++) {
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    }
    return NULL;
}

static const struct query_format *default_format(enum command_bit command, enum query_caller caller)
{
    const struct query_format *choice = NULL;
    for (const struct query_format *format = query_formats; format->name; format++) {
        const bool preferred = caller == QUERY_FROM_HTTP && format->id == FORMAT_JSON;
        if ((format->commands & command) && (!choice || preferred))
            choice = format;
    }
    return choice;
}

static int apply_parameter(struct query *query, const char *name, char *value,
                           struct jp_error *error)
{
    const struct query_flag *flag = query_flag_find(query->command, name);
    if (!flag) {
        JP_AUTO_BUFFER struct jp_buffer valid = {0};
        for (flag = query_flags; flag->name; flag++) {
            if (flag->commands & query->command->bit)
                list_append(&valid, flag->name);
        }
        return fail_unknown(error, "option", name, &valid);
    }
    if (flag->placeholder && !*value)
        return jp_fail(error, -EINVAL, "--%s needs a value: %s", name, flag->placeholder);
    return flag->parse(query, value, error);
}

static int apply_parameters(struct query *query, const struct query_parameter *parameters,
                            size_t count, struct jp_error *error)
{
    /* All are copied first, because the buffer moves as it grows. */
    for (size_t i = 0; i < count; i++) {
        json_auto_t *text = jp_json_cstring(parameters[i].value ? parameters[i].value : "");
        if (!text)
            return -ENOMEM;
        jp_buffer_append(&query->values, json_string_value(text), json_string_length(text) + 1);
    }
    int result = query->values.failed ? -ENOMEM : 0;
    for (size_t i = 0, at = 0; i < count && result == 0; i++) {
        char *value = query->values.data + at;
        at += strlen(value) + 1;
        result = apply_parameter(query, parameters[i].name, value, error);
    }
    return result;
}

/* The stacks formats read a tree that is split by process and cut to a depth. */
static int complete_stacks(struct query *query, struct jp_error *error)
{
    struct stack_query *stacks = &query->stacks;
    if (stacks->by || query->reverse || query->focus.size > 0)
        return jp_fail(error, -EINVAL, "the format %s takes no --by, --reverse or --focus",
                       query->format->name);
    stacks->by = "process";
    stacks->depth = stacks->depth > 0 ? stacks->depth : DEFAULT_STACK_DEPTH;
    query->frames.limit = query->frames.limit > 0 ? query->frames.limit : DEFAULT_STACK_COUNT;
    for (size_t i = 0; i < stacks->selection.filter_count; i++) {
        if (strcmp(query->filters[i].key, "state") == 0 && !query->filters[i].excludes)
            return 0;
    }
    if (stacks->states == STATES_ALL && strcmp(stacks->selection.kind, "wall") == 0)
        stacks->states = STATES_BUSY;
    return 0;
}

/* A report holds whole trees, and its reader shapes them. */
static int complete_report(struct query *query, struct jp_error *error)
{
    if (query->reverse || query->focus.size > 0 || query->frames.search)
        return jp_fail(error, -EINVAL,
                       "the format html takes no --reverse, --focus or --search: the report has "
                       "controls for them");
    query->report_shows_lines = query->stacks.lines;
    query->stacks.lines = true;
    query->stacks.by_kind = true;
    query->stacks.selection.kind = query->kind ? query->kind->name : NULL;
    query->trim_percent = 0;
    query->min_width_percent = 0;
    return 0;
}

static int complete(struct query *query, struct jp_error *error)
{
    struct selection *selection = &query->stacks.selection;
    if (selection->from_millis > selection->to_millis)
        return jp_fail(error, -EINVAL, "--from is later than --to");
    if (query->baseline.from_millis > query->baseline.to_millis)
        return jp_fail(error, -EINVAL, "--base-from is later than --base-to");
    const enum command_bit command = query->command->bit;
    if (!(command & FOR_SAMPLES) || command == FOR_APPLICATION ||
        (command == FOR_LABELS && !query->kind))
        return 0;
    selection->kind = (query->kind ? query->kind : profile_kinds)->name;
    if (query->stacks.states != STATES_ALL && strcmp(selection->kind, "wall") != 0)
        return jp_fail(error, -EINVAL, "--state needs --kind wall: only wall samples have a state");
    query->baseline.kind = selection->kind;
    if (query->format->id == FORMAT_HTML)
        return complete_report(query, error);
    return lists_stacks(query) ? complete_stacks(query, error) : 0;
}

/* Listing records takes no memory and is how a store is exported, so it has all the time it needs.
 */
static int complete_limits(struct query *query, enum query_caller caller, struct jp_error *error)
{
    int64_t *allowed = &query->limits.allowed_millis;
    if (*allowed == 0 && query->command->bit != FOR_RECORDS)
        *allowed = caller == QUERY_FROM_HTTP ? QUERY_DEFAULT_MILLIS : QUERY_LONG_MILLIS;
    if (caller == QUERY_FROM_HTTP && *allowed > QUERY_LONG_MILLIS)
        return jp_fail(error, -EINVAL, "--time-limit is over a collector's limit of %d minutes",
                       (int)(QUERY_LONG_MILLIS / 60000));
    return 0;
}

int query_parse(const char *command, const struct query_parameter *parameters, size_t count,
                enum query_caller caller, struct query **out, struct jp_error *error)
{
    *out = NULL;
    const struct query_command *known = query_command_find(command);
    if (!known)
        return jp_fail(error, -ENOENT, "unknown query \"%.80s\"", command);
    struct query *query = calloc(1, sizeof(*query));
    if (!query)
        return jp_fail(error, -ENOMEM, "out of memory");
    query->command = known;
    query->format = default_format(known->bit, caller);
    query->now_millis = jp_epoch_millis();
    query->stacks.selection = (struct selection){.type = known->record_type,
                                                 .from_millis = INT64_MIN,
                                                 .to_millis = INT64_MAX,
                                                 .filters = query->filters,
                                                 .limits = &query->limits};
    query->baseline = query->stacks.selection;
    query->baseline.filters = query->baseline_filters;
    query->frames.order = known->bit == FOR_DIFF ? ORDER_CHANGE : ORDER_SELF;
    int result = apply_parameters(query, parameters, count, error);
    if (result == 0)
        result = complete_limits(query, caller, error);
    if (result == 0)
        result = complete(query, error);
    if (result == 0)
        *out = query;
    else
        query_destroy(query);
    return result == -ENOMEM ? jp_fail(error, result, "out of memory") : result;
}

void query_destroy(struct query *query)
{
    if (!query)
        return;
    jp_buffer_free(&query->values);
    jp_buffer_free(&query->focus);
    free(query);
}

const char *query_content_type(const struct query *query)
{
    return query->format->content_type;
}

const char *query_file_name(const struct query *query)
{
    return query->format->file_name;
}

const char *query_unit(const struct query *query, const struct source *source)
{
    if (query->stacks.use_samples)
        return "samples";
    if (query->kind)
        return query->kind->unit;
    return source->unit_unknown ? "count" : profile_kinds->unit;
}

static int run_within_limits(struct query *query, struct source *source, FILE *out,
                             struct jp_error *error)
{
    struct query_limits *limits = &query->limits;
    query_limits_start(limits);
    struct limited_output output = {limits, out};
    FILE *timed = query_limits_open_output(&output);
    if (!timed)
        return -ENOMEM;
    const int result = query->command->run(query, source, timed, error);
    (void)fclose(timed); /* A failure shows in the limits or in `out`. */
    return limits->exceeded ? jp_fail(error, -E2BIG, "%s", limits->cause.text) : result;
}

int query_run(struct query *query, struct source *source, FILE *out, struct jp_error *error)
{
    int result = run_within_limits(query, source, out, error);
    if (fflush(out) != 0 || ferror(out))
        return jp_fail(error, -EIO, "cannot write the result: %s", strerror(errno));
    if (result == 0 && !query_skipped(query, &query->notice) && !query->found)
        result = explain_empty(query, source, error);
    return result == -ENOMEM ? jp_fail(error, result, "out of memory") : result;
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

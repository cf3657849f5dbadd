#include "query/flags.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/model/kind.h"
#include "jvmpulse/text.h"
#include "select/selection.h"
#include "support/message.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

int parse_choice(const char *what, const char *value, const char *const *names,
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

/* Turns the last comma of a list into `conjunction`, and appends the list. */
static void put_list(struct jp_buffer *out, const struct jp_buffer *list, const char *conjunction)
{
    const char *text = list->data ? list->data : "";
    const char *last = strrchr(text, ',');
    if (last)
        jp_buffer_printf(out, "%.*s %s%s", (int)(last - text), text, conjunction, last + 1);
    else
        jp_buffer_puts(out, text);
}

void put_kind_names(struct jp_buffer *out, const char *first_note, bool with_levels)
{
    JP_AUTO_BUFFER struct jp_buffer names = {0};
    for (const struct jp_kind *kind = jp_kinds; kind->name; kind++) {
        if (with_levels || !kind->is_level)
            list_append(&names, kind->name);
        if (kind == jp_kinds)
            jp_buffer_puts(&names, first_note);
    }
    put_list(out, &names, "or");
}

static void put_kind_help(struct jp_buffer *out)
{
    put_kind_names(out, " (the default)", true);
}

static int parse_format(const struct flag_use *use)
{
    JP_AUTO_BUFFER struct jp_buffer valid = {0};
    for (const struct query_format *format = use->query->type->formats; format->name; format++) {
        if (strcasecmp(format->name, use->value) == 0) {
            use->query->format = format;
            return 0;
        }
        list_append(&valid, format->name);
    }
    return fail_unknown(use->error, "format", use->value, &valid);
}

/* Any name is taken here, and checked against the data; see names.h. */
int parse_kind(const struct flag_use *use)
{
    use->query->kind = use->value;
    for (const struct jp_kind *kind = jp_kinds; kind->name; kind++) {
        if (strcasecmp(kind->name, use->value) == 0)
            use->query->kind = kind->name;
    }
    return 0;
}

/* A query over samples takes any key here, as it takes any kind. */
static int check_key(const struct query *query, const char *key, struct jp_error *error)
{
    if (!filter_key_labels_samples(key) ||
        (query_type_takes_key(query->type, key) && !filter_key_is_internal(key)))
        return 0;
    JP_AUTO_BUFFER struct jp_buffer names = {0};
    if (!filter_key_is_declared(key)) {
        filter_keys_list(&names);
        return fail_unknown(error, "key", key, &names);
    }
    for (const struct query_type *const *type = query->catalog; *type; type++) {
        if (query_type_takes_key(*type, key))
            list_append(&names, (*type)->name);
    }
    JP_AUTO_BUFFER struct jp_buffer list = {0};
    put_list(&list, &names, "and");
    if (list.failed)
        return -ENOMEM;
    return jp_fail(error, -EINVAL, "the key \"%s\" labels samples, so only %s take it", key,
                   list.data);
}

static int add_filter(const struct flag_use *use, struct filter *filters, size_t *count)
{
    char *text = use->value;
    struct jp_error *error = use->error;
    if (*count == QUERY_MAX_FILTERS)
        return jp_fail(error, -EINVAL, "a query may have %d filters at most", QUERY_MAX_FILTERS);
    char *equals = strchr(text, '=');
    if (!equals)
        return jp_fail(error, -EINVAL, "a filter is KEY=VALUE or KEY!=VALUE, not \"%.80s\"", text);
    const bool excludes = equals > text && equals[-1] == '!';
    equals[excludes ? -1 : 0] = '\0';
    struct filter *filter = &filters[(*count)++];
    *filter = (struct filter){.key = jp_trim(text), .value = equals + 1, .excludes = excludes};
    filter->per_sample = filter_key_labels_samples(filter->key);
    return check_key(use->query, filter->key, error);
}

static int parse_where(const struct flag_use *use)
{
    return add_filter(use, use->query->filters, &use->query->stacks.selection.filter_count);
}

static int parse_base_where(const struct flag_use *use)
{
    return add_filter(use, use->query->baseline_filters, &use->query->baseline.filter_count);
}

int parse_by(const struct flag_use *use)
{
    use->query->stacks.by = use->value;
    return check_key(use->query, use->value, use->error);
}

static const char *parse_fraction(const char *at, int *millis)
{
    *millis = 0;
    if (at[0] != '.' || !isdigit((unsigned char)at[1]))
        return at;
    at++;
    for (int scale = 100; isdigit((unsigned char)*at); at++, scale /= 10)
        *millis += (*at - '0') * scale;
    return at;
}

static int parse_rfc3339(const char *text, int64_t *epoch_millis)
{
    struct tm parts = {0};
    const char *at = strptime(text, "%Y-%m-%d", &parts);
    if (!at || !*at || !strchr("Tt ", *at))
        return -EINVAL;
    at = strptime(at + 1, "%H:%M:%S", &parts);
    if (!at)
        return -EINVAL;
    int millis;
    at = parse_fraction(at, &millis);
    at = *at == 'z' ? at + 1 : strptime(at, "%z", &parts);
    if (!at || *at)
        return -EINVAL;
    const int month = parts.tm_mon;
    const int64_t shift = parts.tm_sec - parts.tm_gmtoff;
    parts.tm_sec = 0;
    *epoch_millis = (timegm(&parts) + shift) * 1000 + millis;
    /* timegm() moves a day such as 30 February into the next month. */
    return parts.tm_mon == month ? 0 : -EINVAL;
}

/* RFC 3339, epoch milliseconds, or an age such as "15m". Returns 0 or -EINVAL. */
static int parse_time(const char *text, int64_t now_millis, int64_t *epoch_millis)
{
    const size_t digits = strspn(text, "0123456789");
    if (digits > 0 && text[digits] == '\0') {
        errno = 0;
        *epoch_millis = strtoll(text, NULL, 10);
        return errno == 0 ? 0 : -EINVAL;
    }
    if (text[digits] == '-')
        return parse_rfc3339(text, epoch_millis);
    int64_t age;
    if (jp_parse_duration(text, &age) != 0)
        return -EINVAL;
    *epoch_millis = now_millis - age / JP_NANOS_PER_MILLI;
    return 0;
}

static int parse_bound(const struct flag_use *use)
{
    if (parse_time(use->value, use->query->now_millis, use->field) == 0)
        return 0;
    return jp_fail(use->error, -EINVAL,
                   "\"%.80s\" is not a time; use RFC 3339 (2026-01-31T09:00:00Z), "
                   "epoch milliseconds, or an age (15m)",
                   use->value);
}

static int parse_state(const struct flag_use *use)
{
    static const char *const names[] = {
        [STATES_ALL] = "full", [STATES_ON_CPU] = "on_cpu", [STATES_OFF_CPU] = "off_cpu", NULL};
    const int index = parse_choice("state", use->value, names, use->error);
    use->query->has_state = true;
    if (index >= 0)
        use->query->stacks.states = (enum thread_states)index;
    return JP_MIN(index, 0);
}

static int parse_value(const struct flag_use *use)
{
    const int index =
        parse_choice("value", use->value, (const char *[]){"weight", "samples", NULL}, use->error);
    use->query->stacks.use_samples = index == 1;
    return JP_MIN(index, 0);
}

int parse_switch(const struct flag_use *use)
{
    static const char *const off_then_on[] = {"false", "true", "0", "1", "off", "on", NULL};
    char what[64];
    snprintf(what, sizeof(what), "value of --%s", use->name);
    const int index = *use->value ? parse_choice(what, use->value, off_then_on, use->error) : 1;
    *(bool *)use->field = index % 2 == 1;
    return JP_MIN(index, 0);
}

int parse_count(const struct flag_use *use)
{
    char *end;
    const long long number = strtoll(use->value, &end, 10);
    if (*end || number < 1)
        return jp_fail(use->error, -EINVAL, "--%s takes a whole number from 1, not \"%.80s\"",
                       use->name, use->value);
    *(uint32_t *)use->field = (uint32_t)JP_MIN(number, UINT32_MAX);
    return 0;
}

static int parse_percent(const struct flag_use *use)
{
    char *end;
    const double percent = strtod(use->value, &end);
    const bool in_range = percent >= 0 && percent <= 100;
    if (end == use->value || (*end && strcmp(end, "%") != 0) || !in_range)
        return jp_fail(use->error, -EINVAL, "--%s takes a percentage from 0 to 100, not \"%.80s\"",
                       use->name, use->value);
    *(double *)use->field = percent;
    return 0;
}

int parse_search(const struct flag_use *use)
{
    use->query->search = use->value;
    return 0;
}

static int parse_time_limit(const struct flag_use *use)
{
    int64_t nanos;
    if (jp_parse_duration(use->value, &nanos) != 0 || nanos < JP_NANOS_PER_MILLI)
        return jp_fail(use->error, -EINVAL, "--time-limit takes a time such as 5m, not \"%.80s\"",
                       use->value);
    use->query->limits.allowed_millis = nanos / JP_NANOS_PER_MILLI;
    return 0;
}

static int parse_resolution(const struct flag_use *use)
{
    const int index =
        parse_choice("resolution", use->value, (const char *[]){"exact", "auto", NULL}, use->error);
    use->query->stacks.selection.resolution = index == 1 ? RESOLUTION_AUTO : RESOLUTION_EXACT;
    use->query->baseline.resolution = use->query->stacks.selection.resolution;
    return JP_MIN(index, 0);
}

static int parse_focus(const struct flag_use *use)
{
    jp_buffer_append(&use->query->focus, use->value, strlen(use->value) + 1);
    return use->query->focus.failed ? -ENOMEM : 0;
}

const struct query_flag flag_format = {"format", "FORMAT", parse_format,
                                       .help = "the form of the result"};
const struct query_flag flag_where = {"where", "KEY=VALUE", parse_where,
                                      .help = "filter, or KEY!=VALUE to exclude; repeatable"};
const struct query_flag flag_from = {"from", "TIME", parse_bound,
                                     FIELD(int64_t, stacks.selection.from_millis),
                                     .help = "RFC 3339, epoch milliseconds, or an age such as 15m"};
const struct query_flag flag_to = {"to", "TIME", parse_bound,
                                   FIELD(int64_t, stacks.selection.to_millis),
                                   .help = "the end of the range, not included"};
const struct query_flag flag_time_limit = {"time-limit", "TIME", parse_time_limit,
                                           .help = "give up after this much CPU time, such as 5m"};
const struct query_flag flag_resolution = {
    "resolution", "RESOLUTION", parse_resolution,
    .help = "exact reads only raw records; auto lets a collector read rollups"};
const struct query_flag flag_base_where = {"base-where", "KEY=VALUE", parse_base_where,
                                           .help = "as --where, for the baseline"};
const struct query_flag flag_base_from = {"base-from", "TIME", parse_bound,
                                          FIELD(int64_t, baseline.from_millis),
                                          .help = "as --from, for the baseline"};
const struct query_flag flag_base_to = {"base-to", "TIME", parse_bound,
                                        FIELD(int64_t, baseline.to_millis),
                                        .help = "as --to, for the baseline"};
const struct query_flag flag_kind = {"kind", "KIND", parse_kind, .put_help = put_kind_help};
const struct query_flag flag_state = {"state", "STATE", parse_state,
                                      .help = "for wall: full (the default), on_cpu or off_cpu"};
const struct query_flag flag_value = {"value", "VALUE", parse_value,
                                      .help = "sum weight (the default) or samples"};
const struct query_flag flag_by = {"by", "KEY", parse_by,
                                   .help = "split by a key, such as thread or host"};
const struct query_flag flag_depth = {"depth", "N", parse_count, FIELD(uint32_t, stacks.depth),
                                      .help = "keep the innermost N frames"};
const struct query_flag flag_trim = {"trim", "PERCENT", parse_percent, FIELD(double, trim_percent),
                                     .help = "drop nodes below this share of their parent"};
const struct query_flag flag_min_width = {"min-width", "PERCENT", parse_percent,
                                          FIELD(double, min_width_percent),
                                          .help = "drop nodes below this share of the focus"};
const struct query_flag flag_reverse = {"reverse", NULL, parse_switch, FIELD(bool, reverse),
                                        .help =
                                            "turn stacks over, so that callers hang from callees"};
const struct query_flag flag_focus = {"focus", "FRAME", parse_focus,
                                      .help = "zoom in; repeat it for each frame from the root"};
const struct query_flag flag_search = {"search", "TEXT", parse_search,
                                       .help = "find frames that contain this, in any letter case"};
const struct query_flag flag_limit = {"limit", "N", parse_count, FIELD(uint32_t, limit),
                                      .help = "list only the first N frames or stacks"};
const struct query_flag flag_lines = {"lines", NULL, parse_switch, FIELD(bool, stacks.lines),
                                      .help = "add line numbers to frames"};

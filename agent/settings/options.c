/*
 * In three parts: the types of value, the table that declares each option, and the reader of the
 * config file, the environment and the flag. A new option needs a field and a row in the table.
 */
#include "settings/options.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/buffer.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"
#include "support/secrets.h"
#include "support/status.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MICROS(count) (INT64_C(1000) * (count))
#define MILLIS(count) (JP_NANOS_PER_MILLI * (count))
#define SECONDS(count) (JP_NANOS_PER_SECOND * (count))
#define HOURS(count) (SECONDS(3600) * (count))
#define KIB(count) (INT64_C(1024) * (count))
#define MIB(count) (KIB(1024) * (count))
#define GIB(count) (MIB(1024) * (count))
#define TENANT_MARKS "!-_.*'()"
#define VARIABLE_PREFIX "JVMPULSE_"
#define LABEL_PREFIX "label."
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

enum {
    MAX_NAME = 80,
    MAX_VALUE = 4096,
    MAX_LABELS = 64,
    MAX_TENANT = 150,
    MAX_LIST_ITEMS = 1024,
    TYPO_DISTANCE = 2,
};

struct option_row;

struct option_type {
    /* Returns false, and changes nothing, if `text` is not a value of this option. */
    bool (*parse)(const struct option_row *row, const char *text, void *field);
    /* NULL if the option has no value. */
    json_t *(*show)(const struct option_row *row, const void *field);
    void (*release)(void *field);
    const char *bare_value; /* What the name alone means, if anything. */
    bool repeatable;
    /* With release(): makes a field that was copied bytewise its own. False if memory ran out. */
    bool (*unshare)(void *field);
};

struct option_row {
    const char *name;
    const struct option_type *type;
    size_t offset; /* Of its field in struct options. */
    const char *default_value;
    const char *expects; /* Completes "expected ...". */
    int64_t min;
    int64_t max;
    const char *const *choices; /* In the order of the field's enum; ends with NULL. */
    bool can_be_off;
    bool fixed; /* It cannot change once the agent has started. */
};

static const char *const on_words[] = {"on", "true", "yes", "1", NULL};
static const char *const off_words[] = {"off", "false", "no", "0", NULL};

static int find_word(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (jp_equals_ignoring_case(text, words[i]))
            return i;
    return -1;
}

static bool parse_switch(const struct option_row *row, const char *text, void *field)
{
    const bool on = find_word(text, on_words) >= 0;
    if (!on && find_word(text, off_words) < 0)
        return false;
    *(bool *)field = on;
    return true;
}

static json_t *show_switch(const struct option_row *row, const void *field)
{
    return json_string(*(const bool *)field ? "on" : "off");
}

static bool parse_choice(const struct option_row *row, const char *text, void *field)
{
    const int choice = find_word(text, row->choices);
    if (choice >= 0)
        *(unsigned *)field = (unsigned)choice;
    return choice >= 0;
}

/* The choices begin with off and on, which may be written in any of a switch's ways. */
static bool parse_wider_switch(const struct option_row *row, const char *text, void *field)
{
    bool on = false;
    return parse_choice(row, parse_switch(row, text, &on) ? row->choices[on] : text, field);
}

static json_t *show_choice(const struct option_row *row, const void *field)
{
    return json_string(row->choices[*(const unsigned *)field]);
}

static bool parse_number(const struct option_row *row, const char *text, int64_t *field,
                         int (*parse)(const char *, int64_t *))
{
    if (row->can_be_off && find_word(text, off_words) >= 0) {
        *field = 0;
        return true;
    }
    if (row->can_be_off && jp_equals_ignoring_case(text, "on"))
        text = row->default_value;
    int64_t value;
    if (parse(text, &value) != 0 || value < row->min || value > row->max)
        return false;
    *field = value;
    return true;
}

struct unit {
    const char *suffix;
    int64_t factor;
};

/* Uses the first unit that divides the value. The last one must have the factor 1. */
static json_t *show_number(const struct option_row *row, int64_t value, const struct unit *unit)
{
    if (value == 0 && row->can_be_off)
        return json_string("off");
    while (value % unit->factor != 0)
        unit++;
    return json_sprintf("%" PRId64 "%s", value / unit->factor, unit->suffix);
}

static bool parse_duration(const struct option_row *row, const char *text, void *field)
{
    return parse_number(row, text, field, jp_parse_duration);
}

static json_t *show_duration(const struct option_row *row, const void *field)
{
    static const struct unit units[] = {
        {"s", SECONDS(1)}, {"ms", MILLIS(1)}, {"us", MICROS(1)}, {"ns", 1}};
    return show_number(row, *(const int64_t *)field, units);
}

static bool parse_size(const struct option_row *row, const char *text, void *field)
{
    return parse_number(row, text, field, jp_parse_size);
}

static json_t *show_size(const struct option_row *row, const void *field)
{
    static const struct unit units[] = {{"g", GIB(1)}, {"m", MIB(1)}, {"k", KIB(1)}, {"", 1}};
    return show_number(row, *(const int64_t *)field, units);
}

static bool parse_auto_size(const struct option_row *row, const char *text, void *field)
{
    if (!jp_equals_ignoring_case(text, "auto") && !jp_equals_ignoring_case(text, "on"))
        return parse_size(row, text, field);
    *(int64_t *)field = OPTION_AUTO;
    return true;
}

static json_t *show_auto_size(const struct option_row *row, const void *field)
{
    return *(const int64_t *)field == OPTION_AUTO ? json_string("auto") : show_size(row, field);
}

static bool parse_count(const struct option_row *row, const char *text, void *field)
{
    return !text[strspn(text, "0123456789")] && parse_size(row, text, field);
}

static json_t *show_count(const struct option_row *row, const void *field)
{
    return json_sprintf("%" PRId64, *(const int64_t *)field);
}

static bool parse_percent(const struct option_row *row, const char *text, void *field)
{
    return parse_number(row, text, field, jp_parse_percent);
}

static json_t *show_percent(const struct option_row *row, const void *field)
{
    const int hundredths = (int)*(const int64_t *)field;
    if (hundredths % 100 != 0)
        return json_sprintf("%d.%02d%%", hundredths / 100, hundredths % 100);
    return hundredths ? json_sprintf("%d%%", hundredths / 100) : json_string("off");
}

/* An empty value undoes one of lower precedence. */
static bool parse_text(const struct option_row *row, const char *text, void *field)
{
    char *copy = *text ? strdup(text) : NULL;
    if (*text && !copy)
        return false;
    free(*(char **)field);
    *(char **)field = copy;
    return true;
}

static json_t *show_text(const struct option_row *row, const void *field)
{
    const char *text = *(char *const *)field;
    JP_AUTO_FREE char *masked = text ? secrets_mask_value(row->name, text) : NULL;
    return masked ? jp_json_cstring(masked) : NULL;
}

static bool is_host_and_port(const char *host, const char *end)
{
    const char *port = host + strcspn(host, *host == '[' ? "]" : ":/");
    if (port == host || (*host == '[' && *port++ != ']') || port > end)
        return false;
    if (port == end)
        return true;
    char *after;
    const long number = strtol(port + 1, &after, 10);
    return *port == ':' && after == end && number > 0 && number <= UINT16_MAX;
}

static bool is_base_url(const char *text)
{
    if (!jp_starts_with_ignoring_case(text, "http://") &&
        !jp_starts_with_ignoring_case(text, "https://"))
        return false;
    const char *authority = strchr(text, '/') + 2;
    const char *end = strchrnul(authority, '/');
    const char *at = memrchr(authority, '@', (size_t)(end - authority));
    /* An @ in the path is most likely the end of a password that holds a slash. */
    return !strpbrk(text, " \t?#") && !strchr(end, '@') &&
           is_host_and_port(at ? at + 1 : authority, end);
}

static bool parse_url(const struct option_row *row, const char *text, void *field)
{
    return (!*text || is_base_url(text)) && parse_text(row, text, field);
}

/* Pyroscope's rule, which also keeps the text from ending its header. */
static bool parse_tenant(const struct option_row *row, const char *text, void *field)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789" TENANT_MARKS;
    return !text[strspn(text, allowed)] && strlen(text) <= MAX_TENANT &&
           parse_text(row, text, field);
}

static bool parse_list(const struct option_row *row, const char *text, void *field)
{
    struct string_list *list = field;
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    if (!*text || list->count == MAX_LIST_ITEMS)
        return false;
    char **items = realloc(list->items, (list->count + 1) * sizeof(char *));
    if (!items)
        return false;
    list->items = items;
    items[list->count] = strdup(text);
    if (!items[list->count])
        return false;
    list->count++;
    return true;
}

size_t options_split_argument(const char *text, uint32_t *number)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || colon[-1] == ':' || colon[1] < '0' || colon[1] > '9')
        return 0;
    char *end = NULL;
    const unsigned long value = strtoul(colon + 1, &end, 10);
    if (*end || value > UINT8_MAX)
        return 0;
    *number = (uint32_t)value;
    return (size_t)(colon - text);
}

static bool parse_arguments(const struct option_row *row, const char *text, void *field)
{
    uint32_t number = 0;
    return options_split_argument(text, &number) && parse_list(row, text, field);
}

static json_t *show_list(const struct option_row *row, const void *field)
{
    const struct string_list *list = field;
    json_t *items = list->count > 0 ? json_array() : NULL;
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(items, show_text(row, &list->items[i]));
    return items;
}

static void release_list(void *field)
{
    struct string_list *list = field;
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct string_list){0};
}

static bool unshare_text(void *field)
{
    const char *shared = *(char **)field;
    *(char **)field = NULL;
    return !shared || parse_text(NULL, shared, field);
}

static bool unshare_list(void *field)
{
    const struct string_list shared = *(struct string_list *)field;
    *(struct string_list *)field = (struct string_list){0};
    for (size_t i = 0; i < shared.count; i++)
        if (!parse_list(NULL, shared.items[i], field))
            return false;
    return true;
}

static const struct option_type switch_type = {parse_switch, show_switch, .bare_value = "on"};
static const struct option_type choice_type = {parse_choice, .show = show_choice};
static const struct option_type wider_switch_type = {parse_wider_switch, show_choice,
                                                     .bare_value = "on"};
static const struct option_type duration_type = {parse_duration, .show = show_duration};
static const struct option_type size_type = {parse_size, .show = show_size};
static const struct option_type auto_size_type = {parse_auto_size, .show = show_auto_size};
static const struct option_type count_type = {parse_count, .show = show_count};
static const struct option_type percent_type = {parse_percent, .show = show_percent};
static const struct option_type text_type = {parse_text, show_text, jp_free_indirect,
                                             .unshare = unshare_text};
static const struct option_type url_type = {parse_url, show_text, jp_free_indirect,
                                            .unshare = unshare_text};
static const struct option_type tenant_type = {parse_tenant, show_text, jp_free_indirect,
                                               .unshare = unshare_text};
static const struct option_type list_type = {parse_list, show_list, release_list,
                                             .repeatable = true, .unshare = unshare_list};
static const struct option_type arguments_type = {parse_arguments, show_list, release_list,
                                                  .repeatable = true, .unshare = unshare_list};

static const char *const cpu_engines[] = {"auto", "perf", "ctimer", "itimer", NULL};
static const char *const live_modes[] = {"off", "on", "auto", NULL};
static const char *const walkers[] = {"auto", "vm", "agct", NULL};
static const char *const control_levels[] = {"off", "sampling", "all", NULL};
static const char *const method_engines[] = {"probes", "events", NULL};

#define OPTION(option, kind, field) \
    .name = (option), .type = &kind##_type, .offset = offsetof(struct options, field)

/* Ends with a row that has no name. */
static const struct option_row option_rows[] = {
    {OPTION("config", text, config), .expects = "a path"},
    {OPTION("collector", url, collector), .expects = "a URL such as http://host:4747"},
    {OPTION("otlp", url, otlp), .expects = "a URL such as http://host:4318"},
    {OPTION("token_file", text, token_file), .expects = "a path"},
    {OPTION("ca_file", text, ca_file), .expects = "a path"},
    {OPTION("file", text, file), .expects = "a path, or - for stdout"},
    {OPTION("spool", text, spool), .expects = "the path of a folder"},
    {OPTION("pyroscope", url, pyroscope), .expects = "a URL such as http://host:4040"},
    {OPTION("pyroscope_tenant", tenant, pyroscope_tenant),
     .expects = "up to 150 letters, digits and characters of " TENANT_MARKS},
    {OPTION("pyroscope_sample_labels", switch, pyroscope_sample_labels), "on", "on or off"},
    {OPTION("export_endpoints", switch, export_endpoints), "off", "on or off"},
    {OPTION("service", text, service), .expects = "a name"},
    {OPTION("interval", duration, interval_ns), "10s", "a duration from 10ms to 1h", MILLIS(10),
     HOURS(1)},
    {OPTION("flush_timeout", duration, flush_timeout_ns), "2s", "a duration from 0s to 1h", 0,
     HOURS(1)},
    {OPTION("cpu", duration, cpu_ns), "10ms", "off or a duration from 100us to 1h", MICROS(100),
     HOURS(1), .can_be_off = true},
    {OPTION("wall", duration, wall_ns), "100ms", "off or a duration from 1ms to 1h", MILLIS(1),
     HOURS(1), .can_be_off = true},
    {OPTION("peers", switch, peers), "on", "on or off"},
    {OPTION("alloc", size, alloc_bytes), "512k", "off or a size from 1k to 1g", KIB(1), GIB(1),
     .can_be_off = true},
    {OPTION("native", auto_size, native_bytes), "auto", "auto, off or a size from 1k to 1g", KIB(1),
     GIB(1), .can_be_off = true},
    {OPTION("lock", switch, lock), "on", "on or off"},
    {OPTION("endpoints", switch, endpoints), "on", "on or off"},
    {OPTION("spark", switch, spark), "on", "on or off"},
    {OPTION("live", wider_switch, live), "auto", "auto, on or off", .choices = live_modes},
    {OPTION("exceptions", switch, exceptions), "on", "on or off"},
    {OPTION("pauses", switch, pauses), "on", "on or off"},
    {OPTION("cpu_engine", choice, cpu_engine), "auto", "auto, perf, ctimer or itimer",
     .choices = cpu_engines},
    {OPTION("walker", choice, walker), "auto", "auto, vm or agct", .choices = walkers},
    {OPTION("exact_positions", switch, exact_positions), "on", "on or off", .fixed = true},
    {OPTION("methods", list, methods),
     .expects = "a pattern such as com.acme.Dao.*, and at most 1024 of them"},
    {OPTION("arguments", arguments, arguments),
     .expects = "a pattern and an argument's number up to 255, such as com.acme.Dao.find:1, and at "
                "most 1024 of them"},
    {OPTION("method_engine", choice, method_engine), "probes", "probes or events",
     .choices = method_engines},
    {OPTION("method_window", duration, method_window_ns), "60s", "a duration from 10ms to 24h",
     MILLIS(10), HOURS(24)},
    {OPTION("depth", count, depth), "1024", "a number from 1 to 16384", 1, 16384},
    {OPTION("memory", size, memory_bytes), "32m", "a size from 1m to 4g", MIB(1), GIB(4),
     .fixed = true},
    {OPTION("budget", percent, budget), "2%", "off or a share from 0.01% to 100%", 1, 10000,
     .can_be_off = true},
    {OPTION("disk", size, disk_bytes), "256m", "a size of 64k or more", KIB(64), INT64_MAX},
    {OPTION("control", choice, control), "sampling", "off, sampling or all",
     .choices = control_levels},
    {OPTION("strict", switch, strict), "off", "on or off"},
    {0},
};
_Static_assert(JP_COUNT(option_rows) <= 64, "options.given has a bit for each");

static void *option_field(const struct option_row *row, const struct options *options)
{
    return (char *)options + row->offset;
}

struct loader {
    struct options *options;
    bool config_only; /* The first pass, which looks for the config file and reports nothing. */
    bool in_config;
    bool overriding;
    bool replaced[sizeof(struct options)]; /* By offset: the lists that the overrides have named. */
    char place[256];
    int problems;
};

/* Messages never quote a value: a mistyped password is not in a form that can be masked. */
JP_PRINTF(2, 3) static void report_problem(struct loader *loader, const char *format, ...)
{
    if (loader->config_only)
        return;
    char problem[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof(problem), format, arguments);
    va_end(arguments);
    if (loader->overriding)
        log_line("%s (%s)", problem, loader->place);
    else
        status_warn("%s (%s; ignored)", problem, loader->place);
    loader->problems++;
}

static char lower_case(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Names ignore letter case, and take '-' or '.' for '_'. */
static char fold(char c)
{
    return (char)(c == '-' || c == '.' ? '_' : lower_case(c));
}

/* The Levenshtein distance from `typed` to a known name. */
static size_t distance(const char *typed, const char *known)
{
    const size_t length = strnlen(known, MAX_NAME);
    size_t row[MAX_NAME + 1];
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            const size_t replace = diagonal + (fold(*typed) != known[i - 1]);
            diagonal = row[i];
            row[i] = JP_MIN(replace, JP_MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

static const struct option_row *nearest_row(const char *name)
{
    const struct option_row *best = option_rows;
    for (const struct option_row *row = option_rows; row->name; row++)
        if (distance(name, row->name) < distance(name, best->name))
            best = row;
    return best;
}

static const char *nearest_name(const char *name)
{
    char head[MAX_NAME];
    (void)snprintf(head, sizeof(head), "%.*s", (int)strcspn(name, "."), name);
    return distance(head, "label") <= TYPO_DISTANCE ? LABEL_PREFIX "KEY" : nearest_row(name)->name;
}

/* The KEY of `label.KEY`, or NULL for another name. */
static const char *label_key(const char *name)
{
    for (const char *prefix = LABEL_PREFIX; *prefix; prefix++, name++)
        if (fold(*name) != fold(*prefix))
            return NULL;
    return *name ? name : NULL;
}

static void set_label(struct loader *loader, const char *key, const char *value)
{
    json_t **labels = &loader->options->labels;
    if (!*labels)
        *labels = json_object();
    if (!value) {
        report_problem(loader, "option label.%s needs a value", key);
    } else if (!*value) {
        json_object_del(*labels, key);
    } else if (json_object_size(*labels) == MAX_LABELS && !json_object_get(*labels, key)) {
        report_problem(loader, "option label.%s is past the limit of %d labels", key, MAX_LABELS);
    } else {
        JP_AUTO_FREE char *masked = secrets_mask_value(key, value);
        json_object_set_new(*labels, key, jp_json_cstring(masked));
    }
}

/*
 * Cuts the text up to the next comma off `*rest`, and turns each `\,` in it into a comma. One
 * between parentheses, as among a pattern's parameter types, stays too, unless another option
 * follows it.
 */
static char *cut_item(char **rest, bool stop_at_comma)
{
    char *item = *rest;
    char *out = item;
    char *in = item;
    for (bool enclosed = false; *in && !(stop_at_comma && *in == ',' && !enclosed); in++) {
        if (*in == '(' || *in == ')')
            enclosed = *in == '(' && in[1 + strcspn(in + 1, "()=")] == ')';
        in += in[0] == '\\' && in[1] == ',';
        *out++ = *in;
    }
    *rest = *in ? in + 1 : NULL;
    *out = '\0';
    return jp_trim(item);
}

static char *unquote(char *value)
{
    const size_t length = strlen(value);
    if (length < 2 || (*value != '"' && *value != '\'') || value[length - 1] != *value)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static void set_value(struct loader *loader, const struct option_row *row, const char *value)
{
    if (loader->overriding && row->type->repeatable && value) {
        if (!loader->replaced[row->offset] || !*value)
            row->type->release(option_field(row, loader->options));
        loader->replaced[row->offset] = true;
        if (!*value)
            return;
    }
    if (!value || !row->type->parse(row, value, option_field(row, loader->options)))
        report_problem(loader, "bad value for option %s; expected %s", row->name, row->expects);
    else
        loader->options->given |= UINT64_C(1) << (row - option_rows);
}

/* `whole` tells that the value was not yet cut at commas, as one from the flag is. */
static void set_option(struct loader *loader, const char *name, char *value, bool whole)
{
    const struct option_row *row = nearest_row(name);
    const bool known = distance(name, row->name) == 0;
    const bool is_config = known && row->offset == offsetof(struct options, config);
    if (loader->config_only && !is_config)
        return;

    if (value && strlen(value) > MAX_VALUE) {
        report_problem(loader, "the value of option %s is over %d bytes long", name, MAX_VALUE);
    } else if (label_key(name)) {
        set_label(loader, label_key(name), value && whole ? cut_item(&value, false) : value);
    } else if (!known) {
        report_problem(loader, "unknown option '%s'; the nearest is '%s'", name,
                       nearest_name(name));
    } else if (is_config && loader->in_config) {
        report_problem(loader, "a config file cannot name another");
    } else if (!value || !whole) {
        set_value(loader, row, value ? value : row->type->bare_value);
    } else {
        while (value)
            set_value(loader, row, cut_item(&value, row->type->repeatable));
    }
}

static bool is_name(const char *text)
{
    const size_t length = strspn(text, NAME_CHARACTERS);
    return length > 0 && length < MAX_NAME && !text[length];
}

static bool resembles_option(const char *name)
{
    return label_key(name) || distance(name, nearest_row(name)->name) <= TYPO_DISTANCE;
}

static void read_pair(struct loader *loader, char *pair, bool whole)
{
    char *value = pair;
    const char *name = jp_trim(strsep(&value, "="));
    /* A stray word may be a piece of a password, so only a likely name is ever quoted. */
    if (is_name(name) && (value || resembles_option(name)))
        set_option(loader, name, value ? unquote(jp_trim(value)) : NULL, whole);
    else if (*name || value)
        report_problem(loader,
                       "expected key=value; repeat the key to give several values, and write "
                       "\\, for a comma within one");
}

static void read_flag(struct loader *loader, const char *flag)
{
    JP_AUTO_FREE char *copy = flag ? strdup(flag) : NULL;
    char *rest = copy;
    for (int number = 1; rest; number++) {
        (void)snprintf(loader->place, sizeof(loader->place), "item %d of the %s", number,
                       loader->overriding ? "options" : "flag");
        read_pair(loader, cut_item(&rest, true), false);
    }
}

static void read_variable(struct loader *loader, const char *variable)
{
    JP_AUTO_FREE char *name = strdup(variable + strlen(VARIABLE_PREFIX));
    char *value = name;
    if (!strsep(&value, "=") || !value || !is_name(name))
        return;
    value = unquote(jp_trim(value));
    (void)snprintf(loader->place, sizeof(loader->place), VARIABLE_PREFIX "%s", name);
    for (char *c = name; *c; c++)
        *c = lower_case(*c);

    /* Others use the prefix too: Kubernetes sets JVMPULSE_PORT for a service of that name. */
    if (resembles_option(name) && *value)
        set_option(loader, name, value, true);
}

static void read_environment(struct loader *loader, char *const *environment)
{
    for (; environment && *environment; environment++)
        if (strncmp(*environment, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) == 0)
            read_variable(loader, *environment);
}

/* A comment starts a line or follows white space, so a value may hold a '#'. */
static void cut_comment(char *line)
{
    for (char *mark = strchr(line, '#'); mark; mark = strchr(mark + 1, '#')) {
        if (mark == line || mark[-1] == ' ' || mark[-1] == '\t') {
            *mark = '\0';
            return;
        }
    }
}

static void read_config(struct loader *loader, const char *path)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    const char *problem = jp_read_text_file(path, &text);
    if (problem) {
        (void)snprintf(loader->place, sizeof(loader->place), "%s", path);
        report_problem(loader, "cannot read the config file: %s", problem);
        return;
    }

    char *rest = text.data;
    loader->in_config = true;
    for (int number = 1; rest; number++) {
        char *line = jp_cut_line(&rest);
        cut_comment(line);
        (void)snprintf(loader->place, sizeof(loader->place), "line %d of %s", number, path);
        read_pair(loader, line, true);
    }
    loader->in_config = false;
}

int options_load(const char *flag, char *const *environment, struct options *out)
{
    *out = (struct options){0};
    for (const struct option_row *row = option_rows; row->name; row++)
        if (row->default_value)
            row->type->parse(row, row->default_value, option_field(row, out));

    struct loader loader = {.options = out, .config_only = true};
    read_environment(&loader, environment);
    read_flag(&loader, flag);

    loader.config_only = false;
    if (out->config)
        read_config(&loader, out->config);
    read_environment(&loader, environment);
    read_flag(&loader, flag);
    return loader.problems;
}

static bool copy_options(const struct options *base, struct options *out)
{
    *out = *base;
    out->labels = json_deep_copy(base->labels);
    bool complete = out->labels || !base->labels;
    for (const struct option_row *row = option_rows; row->name; row++)
        if (row->type->unshare)
            complete &= row->type->unshare(option_field(row, out));
    return complete;
}

int options_override(const struct options *base, const char *overrides, struct options *out)
{
    if (!copy_options(base, out)) {
        log_line("no memory for the new settings");
        return 1;
    }
    struct options named = {0};
    read_flag(&(struct loader){.options = &named, .config_only = true}, overrides);

    struct loader loader = {.options = out, .overriding = true};
    if (named.config)
        read_config(&loader, named.config);
    read_flag(&loader, overrides);
    options_free(&named);
    return loader.problems;
}

bool options_may_change(const struct options *from, const struct options *to)
{
    bool allowed = true;
    for (const struct option_row *row = option_rows; row->name; row++) {
        if (!row->fixed)
            continue;
        json_auto_t *before = row->type->show(row, option_field(row, from));
        json_auto_t *after = row->type->show(row, option_field(row, to));
        if (before != after && !json_equal(before, after)) {
            log_line("option %s cannot change once the agent has started", row->name);
            allowed = false;
        }
    }
    return allowed;
}

bool options_add_method(struct options *options, const char *pattern)
{
    const struct option_row *row = nearest_row("methods");
    return row->type->parse(row, pattern, &options->methods);
}

bool options_was_given(const struct options *options, const char *name)
{
    return options->given >> (nearest_row(name) - option_rows) & 1;
}

void options_free(struct options *options)
{
    for (const struct option_row *row = option_rows; row->name; row++)
        if (row->type->release)
            row->type->release(option_field(row, options));
    json_decref(options->labels);
    *options = (struct options){0};
}

json_t *options_describe(const struct options *options)
{
    json_t *settings = json_object();
    for (const struct option_row *row = option_rows; row->name; row++) {
        json_t *value = row->type->show(row, option_field(row, options));
        if (value)
            json_object_set_new(settings, row->name, value);
    }
    const char *key;
    json_t *value;
    json_object_foreach (options->labels, key, value) {
        char name[MAX_NAME];
        (void)snprintf(name, sizeof(name), LABEL_PREFIX "%s", key);
        json_object_set(settings, name, value);
    }
    return settings;
}

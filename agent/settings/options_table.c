#include "settings/options_table.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"
#include "support/secrets.h"

#include <inttypes.h>
#include <string.h>

#define MICROS(count) (INT64_C(1000) * (count))
#define MILLIS(count) (JP_NANOS_PER_MILLI * (count))
#define SECONDS(count) (JP_NANOS_PER_SECOND * (count))
#define HOURS(count) (SECONDS(3600) * (count))
#define KIB(count) (INT64_C(1024) * (count))
#define MIB(count) (KIB(1024) * (count))
#define GIB(count) (MIB(1024) * (count))
#define TENANT_MARKS "!-_.*'()"

enum {
    MAX_TENANT = 150,
    MAX_LIST_ITEMS = 1024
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
        text = row->preset;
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
static const struct option_type duration_type = {parse_duration, .show = show_duration};
static const struct option_type size_type = {parse_size, .show = show_size};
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
static const char *const walkers[] = {"auto", "vm", "agct", NULL};
static const char *const control_levels[] = {"off", "sampling", "all", NULL};
static const char *const method_engines[] = {"probes", "events", NULL};

#define OPTION(option, kind, field) \
    .name = (option), .type = &kind##_type, .offset = offsetof(struct options, field)

const struct option_row option_rows[] = {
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
    {OPTION("service", text, service), .expects = "a name"},
    {OPTION("interval", duration, interval_ns), "10s", "a duration from 10ms to 1h", MILLIS(10),
     HOURS(1)},
    {OPTION("flush_timeout", duration, flush_timeout_ns), "2s", "a duration from 0s to 1h", 0,
     HOURS(1)},
    {OPTION("cpu", duration, cpu_ns), "10ms", "off or a duration from 100us to 1h", MICROS(100),
     HOURS(1), .can_be_off = true},
    {OPTION("wall", duration, wall_ns), "100ms", "off or a duration from 1ms to 1h", MILLIS(1),
     HOURS(1), .can_be_off = true},
    {OPTION("alloc", size, alloc_bytes), "512k", "off or a size from 1k to 1g", KIB(1), GIB(1),
     .can_be_off = true},
    {OPTION("lock", switch, lock), "on", "on or off"},
    {OPTION("live", switch, live), "off", "on or off"},
    {OPTION("cpu_engine", choice, cpu_engine), "auto", "auto, perf, ctimer or itimer",
     .choices = cpu_engines},
    {OPTION("walker", choice, walker), "auto", "auto, vm or agct", .choices = walkers},
    {OPTION("exact_positions", switch, exact_positions), "on", "on or off"},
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
    {OPTION("memory", size, memory_bytes), "32m", "a size from 1m to 4g", MIB(1), GIB(4)},
    {OPTION("budget", percent, budget), "2%", "off or a share from 0.01% to 100%", 1, 10000,
     .can_be_off = true},
    {OPTION("disk", size, disk_bytes), "256m", "a size of 64k or more", KIB(64), INT64_MAX},
    {OPTION("control", choice, control), "sampling", "off, sampling or all",
     .choices = control_levels},
    {OPTION("strict", switch, strict), "off", "on or off"},
    {0},
};
_Static_assert(JP_COUNT(option_rows) <= 64, "options.given has a bit for each");

/* Reads options from their three sources. What each one means is in options_table.c. */
#include "settings/options.h"

#include "jvmpulse/buffer.h"
#include "jvmpulse/text.h"
#include "settings/options_table.h"
#include "support/secrets.h"
#include "support/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define VARIABLE_PREFIX "JVMPULSE_"
#define LABEL_PREFIX "label."
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

enum {
    MAX_NAME = 80,
    MAX_VALUE = 4096,
    MAX_LABELS = 64,
    TYPO_DISTANCE = 2,
};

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
JP_PRINTF(2, 3) static void complain(struct loader *loader, const char *format, ...)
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
        complain(loader, "option label.%s needs a value", key);
    } else if (!*value) {
        json_object_del(*labels, key);
    } else if (json_object_size(*labels) == MAX_LABELS && !json_object_get(*labels, key)) {
        complain(loader, "option label.%s is past the limit of %d labels", key, MAX_LABELS);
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
        complain(loader, "bad value for option %s; expected %s", row->name, row->expects);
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
        complain(loader, "the value of option %s is over %d bytes long", name, MAX_VALUE);
    } else if (label_key(name)) {
        set_label(loader, label_key(name), value && whole ? cut_item(&value, false) : value);
    } else if (!known) {
        complain(loader, "unknown option '%s'; the nearest is '%s'", name, nearest_name(name));
    } else if (is_config && loader->in_config) {
        complain(loader, "a config file cannot name another");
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
        complain(loader, "expected key=value; repeat the key to give several values, and write "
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
        complain(loader, "cannot read the config file: %s", problem);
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
        if (row->preset)
            row->type->parse(row, row->preset, option_field(row, out));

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

#include "cli/help.h"

#include "cli/remote.h"
#include "select/selection.h"
#include "support/message.h"

#include <string.h>

#define FLAG_WIDTH 21

bool is_help_flag(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static void print_flag(const char *name, const char *placeholder, const char *help)
{
    printf("  --%s %-*s%s\n", name, FLAG_WIDTH - (int)strlen(name), placeholder ? placeholder : "",
           help);
}

static void print_query_flag(const struct query_flag *flag)
{
    JP_AUTO_BUFFER struct jp_buffer help = {0};
    if (flag->put_help)
        flag->put_help(&help);
    else
        jp_buffer_puts(&help, flag->help);
    print_flag(flag->name, flag->placeholder, help.data ? help.data : "");
}

static void print_keys(bool of_samples)
{
    JP_AUTO_BUFFER struct jp_buffer keys = {0};
    bool per_sample;
    const char *key;
    for (size_t i = 0; (key = filter_key_name(i, &per_sample)); i++) {
        if (per_sample == of_samples)
            list_append(&keys, key);
    }
    fputs(keys.data ? keys.data : "", stdout);
}

void print_query_help(const struct query_type *type)
{
    printf("Usage: jvmpulse %s SOURCE%s [OPTION...]\n\n"
           "SOURCE is a collector's URL, or files written by the agent%s.\n\nOptions:\n",
           type->name, type->has_baseline ? " [BASELINE_SOURCE]" : "",
           type->reads_collapsed ? ", or collapsed-stack files" : "");
    for (const struct query_flag *const *flag = type->flags; *flag; flag++)
        print_query_flag(*flag);
    print_flag("output", "FILE", "write here instead of to stdout");
    print_flag("token-file", "FILE", TOKEN_FILE_HELP);
    print_flag("ca-file", "FILE", CA_FILE_HELP);

    for (const struct query_format *format = type->formats; format->name; format++)
        printf(format == type->formats ? "\nFormats: %s (the default)" : ", %s", format->name);
    fputs(".\nKeys: ", stdout);
    print_keys(false);
    fputs(", label.KEY", stdout);
    if (query_type_reads_samples(type)) {
        fputs(",\n  ", stdout);
        print_keys(true);
    }
    fputs(".\n\nExamples:\n", stdout);
    for (const char *const *example = type->examples; *example; example++)
        printf("  jvmpulse %s %s\n", type->name, *example);
}

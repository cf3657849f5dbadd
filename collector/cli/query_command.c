#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/suggestions.h"
#include "files/file_source.h"
#include "query/names.h"
#include "query/run.h"
#include "render/catalog.h"
#include "select/selection.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLAG_WIDTH 21

struct call {
    const struct query_type *type;
    struct query_parameter *parameters;
    size_t parameter_count;
    const char **sources;
    size_t source_count;
    const char *output;
    const char *access[5]; /* --token-file and --ca-file with their values, and then a NULL. */
    bool wants_help;
    size_t bad_lines;
};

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

static void print_query_help(const struct query_type *type)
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
    for (const char *const *key = type->keys; key && *key; key++)
        printf(key == type->keys ? ",\n  %s" : ", %s", *key);
    fputs(".\n\nExamples:\n", stdout);
    for (const char *const *example = type->examples; *example; example++)
        printf("  jvmpulse %s %s\n", type->name, *example);
}

static void note_access(struct call *call, int flag, const char *value)
{
    const char *name = flag == REMOTE_FLAG_TOKEN_FILE ? "--token-file" : "--ca-file";
    const size_t at = call->access[0] && strcmp(call->access[0], name) != 0 ? 2 : 0;
    call->access[at] = name;
    call->access[at + 1] = value;
}

/* Takes "--name=value", "--name value" or "--switch". Returns the arguments used, or -EINVAL. */
static int take_flag(struct call *call, char **arguments, struct jp_error *error)
{
    char *value = arguments[0] + (arguments[0][1] == '-' ? 2 : 0);
    const char *name = strsep(&value, "=");
    const struct query_flag *flag = query_flag_find(call->type, name);
    const bool is_output = strcmp(name, "output") == 0;
    const int remote_flag = remote_flag_find(name);
    const bool takes_next = !value && (is_output || remote_flag || (flag && flag->placeholder));
    if (takes_next && (!arguments[1] || strncmp(arguments[1], "--", 2) == 0))
        return jp_fail(error, -EINVAL, "--%s needs a value", name);
    if (takes_next)
        value = arguments[1];
    if (is_output)
        call->output = strcmp(value, "-") == 0 ? NULL : value;
    else if (remote_flag_take(remote_flag, value))
        note_access(call, remote_flag, value);
    else
        call->parameters[call->parameter_count++] = (struct query_parameter){name, value};
    return takes_next ? 2 : 1;
}

static int split_arguments(struct call *call, char **arguments, struct jp_error *error)
{
    bool flags_ended = false;
    for (int used; *arguments; arguments += used) {
        const char *argument = *arguments;
        used = 1;
        if (flags_ended || argument[0] != '-' || argument[1] == '\0')
            call->sources[call->source_count++] = argument;
        else if (strcmp(argument, "--") == 0)
            flags_ended = true;
        else if (is_help_flag(argument))
            call->wants_help = true;
        else
            used = take_flag(call, arguments, error);
        if (used < 0)
            return used;
    }
    return 0;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool reads_a_stream_twice(const struct call *call)
{
    const char *path = call->sources[0];
    struct stat status;
    return strcmp(path, call->sources[call->source_count - 1]) == 0 &&
           (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)));
}

static int check_sources(const struct call *call, struct jp_error *error)
{
    if (call->source_count == 0)
        return jp_fail(error, -EINVAL, "name a SOURCE: a collector's URL, or files");
    if (call->type->has_baseline && call->source_count > 2)
        return jp_fail(error, -EINVAL, "%s takes a SOURCE and at most one BASELINE_SOURCE",
                       call->type->name);
    if (call->type->has_baseline && reads_a_stream_twice(call))
        return jp_fail(error, -EINVAL, "a pipe can be only one side of a diff; save it to a file");
    for (size_t i = 0; i < call->source_count; i++) {
        if (is_url(call->sources[i]) && call->source_count > 1)
            return jp_fail(error, -EINVAL, "a URL must be the only source");
        if (call->output && is_same_file(call->output, call->sources[i]))
            return jp_fail(error, -EINVAL, "--output would overwrite the source %s", call->output);
    }
    return 0;
}

static int ask(struct call *call, struct query *query, FILE *out, struct jp_error *error)
{
    if (is_url(call->sources[0])) {
        /* A collector has its own default format. */
        call->parameters[call->parameter_count++] =
            (struct query_parameter){"format", query->format->name};
        const struct remote_call request = {.route = call->type->name,
                                            .parameters = call->parameters,
                                            .parameter_count = call->parameter_count};
        return remote_send(call->sources[0], &request, out, error);
    }
    struct file_source files;
    struct file_source baseline;
    file_source_init(&files, call->sources, call->type->has_baseline ? 1 : call->source_count);
    file_source_init(&baseline, call->sources + call->source_count - 1, 1);
    query->baseline_source = &baseline.source;
    int result = query_answer(query, &files.source, out, error);
    /* Files that yield no record have no name but the declared ones. Both faults are told. */
    struct jp_error unknown;
    if (result != 0 && json_object_size(files.summaries) == 0 && !names_is_failure(error->text) &&
        names_check(query, NULL, &unknown) != 0) {
        print_message("%s", error->text);
        result = jp_fail(error, -EINVAL, "%s", unknown.text);
    }
    query->baseline_source = NULL;
    call->bad_lines = files.bad_lines + baseline.bad_lines;
    if (result == 0 && call->bad_lines == 0 && query_notice(query))
        print_message("%s", query_notice(query));
    file_source_free(&files);
    file_source_free(&baseline);
    return result;
}

static int run(struct call *call, struct query *query, FILE *out, struct jp_error *error)
{
    if (!call->type->prints_commands || strcmp(query->format->content_type, CONTENT_TEXT) != 0)
        return ask(call, query, out, error);
    struct suggestions suggestions = {.out = out,
                                      .sources = call->sources,
                                      .source_count = call->source_count,
                                      .access = call->access};
    FILE *text = suggestions_open(&suggestions);
    if (!text)
        return jp_fail(error, -ENOMEM, "out of memory");
    const int result = ask(call, query, text, error);
    if (fclose(text) != 0 && result == 0)
        return jp_fail(error, -EIO, "cannot write the result: %s", strerror(errno));
    return result;
}

static int save(FILE *result, const char *path, struct jp_error *error)
{
    FILE *out = fseek(result, 0, SEEK_SET) == 0 ? fopen(path, "we") : NULL;
    if (!out)
        return jp_fail(error, -EIO, "cannot write %s: %s", path, strerror(errno));
    char chunk[16384];
    while (!feof(result) && !ferror(result) && !ferror(out))
        fwrite(chunk, 1, fread(chunk, 1, sizeof(chunk), result), out);
    const bool failed = ferror(result) || ferror(out);
    if (fclose(out) != 0 || failed)
        return jp_fail(error, -EIO, "cannot write %s: %s", path, strerror(errno));
    return 0;
}

/* The file is opened last, so that a query that fails leaves it as it was. */
static int run_to_file(struct call *call, struct query *query, struct jp_error *error)
{
    FILE *staged = tmpfile();
    if (!staged)
        return jp_fail(error, -EIO, "cannot make a temporary file: %s", strerror(errno));
    int result = run(call, query, staged, error);
    if (result == 0)
        result = save(staged, call->output, error);
    fclose(staged);
    return result;
}

static int execute(struct call *call, char **arguments)
{
    struct jp_error error;
    struct query *query = NULL;
    int result = split_arguments(call, arguments, &error);
    if (call->wants_help) {
        print_query_help(call->type);
        return EXIT_SUCCESS;
    }
    if (result == 0)
        result = query_parse(query_catalog, call->type->name, call->parameters,
                             call->parameter_count, QUERY_FROM_TERMINAL, &query, &error);
    if (result == 0 && query->format->is_binary && !call->output && isatty(STDOUT_FILENO))
        result = jp_fail(&error, -EINVAL, "%s is a binary format; use --output FILE or a pipe",
                         query->format->name);
    if (result != 0 || check_sources(call, &error) != 0) {
        query_destroy(query);
        return wrong_call(call->type->name, &error);
    }
    result = call->output ? run_to_file(call, query, &error) : run(call, query, stdout, &error);
    query_destroy(query);
    if (result == -EINVAL && names_is_failure(error.text))
        return wrong_call(call->type->name, &error);
    if (result != 0)
        print_message("%s", error.text);
    else if (call->bad_lines > 0)
        print_message("the result is incomplete; bad lines skipped: %zu", call->bad_lines);
    return result == 0 && call->bad_lines == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int query_main(int argc, char **argv)
{
    /* argv[0] leaves room for the one parameter that ask() adds. */
    JP_AUTO_FREE struct query_parameter *parameters = calloc(argc, sizeof(*parameters));
    JP_AUTO_FREE const char **sources = calloc(argc, sizeof(*sources));
    if (!parameters || !sources) {
        print_message("out of memory");
        return EXIT_FAILURE;
    }
    struct call call = {.type = query_catalog[query_index(query_catalog, argv[0])],
                        .parameters = parameters,
                        .sources = sources};
    return execute(&call, argv + 1);
}

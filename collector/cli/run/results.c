#include "cli/run/results.h"

#include "files/file_source.h"
#include "query/print.h"
#include "query/request.h"

#include <errno.h>
#include <string.h>

#define TOP_METHODS 10

struct question {
    const char *command;
    struct query_parameter parameters[2]; /* The second may be left out. */
    const char *report_methods;
};

static int answer(const struct recording *recording, const struct question *question, FILE *out,
                  struct jp_error *error)
{
    struct query *query = NULL;
    int result =
        query_parse(question->command, question->parameters, question->parameters[1].name ? 2 : 1,
                    QUERY_FROM_TERMINAL, &query, error);
    if (result != 0)
        return result;
    query->report_methods = question->report_methods;
    struct file_source files;
    file_source_init(&files, (const char *const *)recording->paths, recording->count);
    result = query_run(query, &files.source, out, error);
    file_source_free(&files);
    query_destroy(query);
    return result;
}

/* The caller frees `*text`, whatever the result. */
static int answer_as_text(const struct recording *recording, const struct question *question,
                          char **text, struct jp_error *error)
{
    size_t size;
    FILE *out = open_memstream(text, &size);
    if (!out)
        return jp_fail(error, -ENOMEM, "out of memory");
    const int result = answer(recording, question, out, error);
    return fclose(out) == 0 || result != 0 ? result : jp_fail(error, -ENOMEM, "out of memory");
}

static int print_top_methods(const struct recording *recording, struct jp_error *error)
{
    static const struct question question = {"profile", {{"format", "top"}}, NULL};
    JP_AUTO_FREE char *top = NULL;
    const int result = answer_as_text(recording, &question, &top, error);
    if (result != 0)
        return result;
    print_message("%s", *top ? "the methods that used the most CPU:" : "no CPU sample was taken");
    char *rest = top;
    for (int row = 0; row <= TOP_METHODS && rest && *rest; row++)
        fprintf(stderr, "%s\n", strsep(&rest, "\n"));
    return 0;
}

static int warn_of_unfinished(const struct recording *recording, struct jp_error *error)
{
    static const struct question question = {"processes", {{"format", "json"}}, NULL};
    JP_AUTO_FREE char *text = NULL;
    const int result = answer_as_text(recording, &question, &text, error);
    json_auto_t *processes = result == 0 ? json_loads(text, 0, NULL) : NULL;
    size_t index;
    json_t *process;
    json_array_foreach (processes, index, process) {
        if (!json_is_true(json_object_get(json_object_get(process, "agentStatus"), "final")))
            print_message("warning: JVM %lld was killed or still runs, so its last interval is "
                          "missing",
                          (long long)jp_field_integer(process, "pid"));
    }
    return result;
}

static int write_report(const struct recording *recording, const char *path, struct jp_error *error)
{
    static const struct question timed = {"methods", {{"format", "json"}, {"per", "total"}}, NULL};
    JP_AUTO_FREE char *methods = NULL;
    int result = answer_as_text(recording, &timed, &methods, error);
    if (result != 0)
        return result;
    FILE *out = fopen(path, "we");
    if (!out)
        return jp_fail(error, -EIO, "cannot write %s: %s", path, strerror(errno));
    result =
        answer(recording, &(struct question){"profile", {{"format", "html"}}, methods}, out, error);
    if (fclose(out) != 0 && result == 0)
        return jp_fail(error, -EIO, "cannot write %s: %s", path, strerror(errno));
    return result;
}

int results_write(const struct recording *recording, const char *report_path,
                  struct jp_error *error)
{
    int result = print_top_methods(recording, error);
    if (result == 0)
        result = warn_of_unfinished(recording, error);
    if (result == 0)
        result = write_report(recording, report_path, error);
    if (result == 0)
        print_message("the report is in %s", report_path);
    return result;
}

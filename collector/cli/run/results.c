#include "cli/run/results.h"

#include "files/file_source.h"
#include "query/processes.h"
#include "query/profile.h"
#include "query/run.h"
#include "render/catalog.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>

#define TOP_METHODS "10"

/* A query that has run over the recording. Its result may borrow from the files. */
struct answer {
    struct file_source files;
    struct query *query;
};

static void answer_free(struct answer *answer)
{
    query_destroy(answer->query);
    file_source_free(&answer->files);
}

#define AUTO_ANSWER __attribute__((cleanup(answer_free)))

static int ask(const struct recording *recording, const char *name, const char *flag,
               const char *value, struct answer *out, struct jp_error *error)
{
    file_source_init(&out->files, (const char *const *)recording->paths, recording->count);
    const int result = query_parse(query_catalog, name, &(struct query_parameter){flag, value}, 1,
                                   QUERY_FROM_TERMINAL, &out->query, error);
    return result == 0 ? query_run(out->query, &out->files.source, error) : result;
}

static int print_top_methods(const struct recording *recording, struct jp_error *error)
{
    AUTO_ANSWER struct answer top;
    const int result = ask(recording, "profile", "limit", TOP_METHODS, &top, error);
    if (result != 0)
        return result;
    print_message("%s", top.query->found ? "the methods that used the most CPU:"
                                         : "no CPU sample was taken");
    /* The report is still to be written if nobody reads stderr. */
    query_write(top.query, stderr, error);
    return 0;
}

static int warn_of_unfinished(const struct recording *recording, struct jp_error *error)
{
    AUTO_ANSWER struct answer listing;
    const int result = ask(recording, "processes", "format", "table", &listing, error);
    if (result != 0)
        return result;
    const struct processes *processes = listing.query->result;
    for (size_t i = 0; i < processes->count; i++) {
        const double *numbers = processes->items[i].row->numbers;
        if (numbers[PROCESS_IS_FINAL] != 1)
            print_message("warning: JVM %.0f was killed or still runs, so its last interval is "
                          "missing",
                          numbers[PROCESS_PID] > 0 ? numbers[PROCESS_PID] : 0);
    }
    return 0;
}

static int write_report(const struct recording *recording, const char *path, struct jp_error *error)
{
    AUTO_ANSWER struct answer methods;
    int result = ask(recording, "methods", "per", "total", &methods, error);
    if (result != 0)
        return result;
    AUTO_ANSWER struct answer endpoints;
    result = ask(recording, "endpoints", "per", "total", &endpoints, error);
    if (result != 0)
        return result;
    AUTO_ANSWER struct answer report;
    result = ask(recording, "profile", "format", "html", &report, error);
    if (result != 0)
        return result;
    struct profile *profile = report.query->result;
    profile->methods = methods.query->result;
    profile->endpoints = endpoints.query->result;
    FILE *out = fopen(path, "we");
    if (!out)
        return jp_fail(error, -EIO, "cannot write %s: %s", path, strerror(errno));
    result = query_write(report.query, out, error);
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

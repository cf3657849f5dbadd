#include "query/application/missing.h"

#include "jvmpulse/text.h"
#include "select/process.h"
#include "select/selection.h"

#include <errno.h>
#include <stdarg.h>

/* The agents of one application are set up alike, so a few of each role speak for the rest. */
#define AGENTS_ASKED 8
#define MAX_FAULTS 8
/* An agent that lacks this option is older than all the records of Spark and Flink. */
#define SPARK_OPTION "spark"

/* What the latest AgentStatus records of one role's processes say. */
struct role {
    json_t *uuids;
    size_t older;
    size_t turned_off;
    bool has_fault;
};

struct agents {
    const char *framework; /* As keys of `off` have it. */
    struct role drivers;
    struct role workers;
    json_t *faults; /* By key of `off`, its text. */
};

int missing_add(json_t *sentences, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *sentence = json_vsprintf(format, arguments);
    va_end(arguments);
    return json_array_append_new(sentences, sentence) == 0 ? 0 : -ENOMEM;
}

/* Takes a key of `off`. The operators in generated frames are no part of the matrix. */
static bool concerns(const struct agents *agents, const char *key)
{
    return (strstr(key, agents->framework) && !strstr(key, "codegen")) ||
           strcmp(key, "integrations") == 0 || strcmp(key, "python") == 0;
}

static int note_process(void *context, const struct process_row *row)
{
    struct agents *agents = context;
    const bool is_driver = strcmp(process_text(row, PROCESS_ROLE), "driver") == 0;
    struct role *role = is_driver ? &agents->drivers : &agents->workers;
    if (json_array_size(role->uuids) < AGENTS_ASKED &&
        json_array_append_new(role->uuids, json_string(process_text(row, PROCESS_UUID))) != 0)
        return -ENOMEM;
    const char *text = row->texts[PROCESS_PROBLEMS];
    json_auto_t *problems = text ? json_loads(text, 0, NULL) : NULL;
    const char *key;
    json_t *reason;
    json_object_foreach (json_object_get(problems, "off"), key, reason) {
        if (!json_is_string(reason) || !concerns(agents, key))
            continue;
        role->has_fault = true;
        const char *known = jp_field_text(agents->faults, key);
        if ((!known || strcmp(json_string_value(reason), known) < 0) &&
            json_object_set(agents->faults, key, reason) != 0)
            return -ENOMEM;
    }
    return 0;
}

static int note_settings(void *context, json_t *summary)
{
    struct role *role = context;
    const json_t *settings = json_object_get(json_object_get(summary, SUMMARY_STATUS), "settings");
    const json_t *option = json_object_get(settings, SPARK_OPTION);
    role->older += settings && !option;
    role->turned_off += json_is_false(option) ||
                        (json_is_string(option) && strcmp(json_string_value(option), "off") == 0);
    return 0;
}

static void agents_free(struct agents *agents)
{
    json_decref(agents->drivers.uuids);
    json_decref(agents->workers.uuids);
    json_decref(agents->faults);
}

#define AUTO_AGENTS __attribute__((cleanup(agents_free)))

static int ask_agents(const struct matrix *matrix, struct agents *out, struct jp_error *error)
{
    *out = (struct agents){.framework = matrix_has_stages(matrix) ? "spark" : "flink",
                           .drivers.uuids = json_array(),
                           .workers.uuids = json_array(),
                           .faults = json_object()};
    struct source *source = matrix->choice.source;
    const struct selection whole = application_whole(&matrix->choice);
    int result = source->processes(source, &whole, note_process, out, error);
    struct role *const roles[] = {&out->drivers, &out->workers};
    for (size_t i = 0; i < JP_COUNT(roles) && result == 0; i++) {
        if (json_array_size(roles[i]->uuids) > 0)
            result = source->summaries(source, roles[i]->uuids, note_settings, roles[i], error);
    }
    return result;
}

/* Completes "the driver's agent ..." or "the executors' agent ...". */
static const char *find_cause(const struct role *role)
{
    if (role->turned_off > 0)
        return "runs with " SPARK_OPTION "=off";
    if (role->older > 0)
        return "is too old to report them";
    return role->has_fault ? "has turned a part of its support for Spark off"
                           : "has not reported them";
}

static bool has_name(const struct matrix_row *row)
{
    return row->stage && row->stage->is_named;
}

static bool has_tasks(const struct matrix_row *row)
{
    return row->stage && row->stage->has_tasks;
}

/* A stage may have been submitted, and have no task yet. */
static bool lacks_tasks(const struct matrix_row *row)
{
    return !has_tasks(row) && row->cell_count > 0;
}

static size_t count_rows(const struct matrix *matrix, bool (*counts)(const struct matrix_row *))
{
    size_t count = 0;
    for (size_t i = 0; i < matrix->row_count; i++)
        count += counts(&matrix->rows[i]);
    return count;
}

/*
 * Ends a sentence on what only the driver knows. One that has named some stages exists, although
 * the index may have it under a later application.
 */
static struct jp_error explain_driver(const struct matrix *matrix, const struct agents *agents)
{
    struct jp_error cause;
    if (json_array_size(agents->drivers.uuids) > 0 || count_rows(matrix, has_name) > 0)
        jp_fail(&cause, 0, "the driver's agent %s", find_cause(&agents->drivers));
    else
        jp_fail(&cause, 0,
                "they come from the driver, and the source has no record of it. The driver needs "
                "the agent too");
    return cause;
}

static int explain_names(const struct matrix *matrix, const struct agents *agents,
                         json_t *sentences)
{
    const size_t unnamed = matrix->row_count - count_rows(matrix, has_name);
    if (unnamed == 0)
        return 0;
    if (unnamed == matrix->row_count)
        return missing_add(sentences, "The stages' call sites and operators are not known: %s.",
                           explain_driver(matrix, agents).text);
    return missing_add(sentences,
                       "Call sites and operators are not known for %zu of the %zu stages: %s.",
                       unnamed, matrix->row_count, explain_driver(matrix, agents).text);
}

static int explain_tasks(const struct matrix *matrix, const struct agents *agents,
                         json_t *sentences)
{
    const bool has_workers = json_array_size(agents->workers.uuids) > 0;
    const char *whose = has_workers ? "executors'" : "driver's";
    const char *cause = find_cause(has_workers ? &agents->workers : &agents->drivers);
    const size_t lacking = count_rows(matrix, lacks_tasks);
    if (count_rows(matrix, has_tasks) > 0)
        return lacking == 0 ? 0
                            : missing_add(sentences,
                                          "Tasks, shuffle and spill are not known for %zu of the "
                                          "%zu stages: the %s agent %s.",
                                          lacking, matrix->row_count, whose, cause);
    if (lacking == 0 && !has_workers)
        return missing_add(sentences, "Tasks and samples are not known: they come from the "
                                      "executors, and none has reported any.");
    return lacking == 0 ? 0
                        : missing_add(sentences,
                                      "Tasks, shuffle, spill and Python's CPU time are not known: "
                                      "the %s agent %s.",
                                      whose, cause);
}

static bool has_job(const struct matrix_row *row)
{
    return *row->job != '\0';
}

static int explain_jobs(const struct matrix *matrix, const struct agents *agents, json_t *sentences)
{
    if (agents->workers.older == 0 || count_rows(matrix, has_job) > 0)
        return 0;
    return missing_add(sentences, "The operators' jobs and the cause of back pressure are not "
                                  "known: the TaskManagers' agent is too old to report them.");
}

int missing_find(const struct matrix *matrix, json_t *sentences, bool *has_fault,
                 struct jp_error *error)
{
    AUTO_AGENTS struct agents agents;
    int result = ask_agents(matrix, &agents, error);
    if (result == 0 && matrix_has_stages(matrix))
        result = explain_names(matrix, &agents, sentences);
    if (result == 0 && matrix_has_stages(matrix))
        result = explain_tasks(matrix, &agents, sentences);
    if (result == 0 && !matrix_has_stages(matrix))
        result = explain_jobs(matrix, &agents, sentences);
    JP_AUTO_FREE const char **keys = sorted_keys(agents.faults, NULL);
    if (!keys)
        return -ENOMEM;
    for (size_t i = 0; result == 0 && keys[i] && i < MAX_FAULTS; i++)
        result = missing_add(sentences, "An agent reports that %s is off: %s.", keys[i],
                             jp_field_text(agents.faults, keys[i]));
    *has_fault = keys[0] != NULL;
    return result;
}

static bool is_unmatched_and_unnamed(const struct matrix_row *row)
{
    return !row->is_matched && !has_name(row);
}

int missing_find_in_baseline(const struct matrix *matrix, const struct matrix *base,
                             json_t *sentences, struct jp_error *error)
{
    if (!matrix_has_stages(matrix))
        return 0;
    const size_t unnamed = count_rows(matrix, is_unmatched_and_unnamed);
    int result =
        unnamed == 0
            ? 0
            : missing_add(sentences,
                          "Stages are matched by name, never by id, and the lack of a call "
                          "site and operators leaves %zu of this run's unmatched.",
                          unnamed);
    const size_t in_base = count_rows(base, is_unmatched_and_unnamed);
    if (result != 0 || in_base == 0)
        return result;
    AUTO_AGENTS struct agents agents;
    result = ask_agents(base, &agents, error);
    return result != 0 ? result
                       : missing_add(sentences,
                                     "The lack of a call site and operators leaves %zu of the "
                                     "baseline's stages unmatched: %s.",
                                     in_base, explain_driver(base, &agents).text);
}

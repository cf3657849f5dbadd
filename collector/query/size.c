#include "query/size.h"

#include "jvmpulse/text.h"
#include "query/size/reading.h"
#include "select/process.h"
#include "select/process_exit.h"
#include "select/selection.h"
#include "support/units.h"

#include <errno.h>
#include <math.h>

/* Each resource profile gives executors of another size. */
#define MAX_SIZES 8
/* The records of one window are made within this time. */
#define WINDOW_SLACK_MILLIS 2000
#define QUOTED_BYTES 300

/* What the index of processes says of the whole application, against what was selected. */
struct census {
    struct size *size;
    const struct selection *selection;
    int64_t now_millis;
    bool has_requests; /* An executor has sent a SparkExecutor. */
    bool has_executors;
    bool is_running;
    bool is_cut;
    int64_t first_millis;
    int64_t last_millis;
    size_t unselected;     /* Executors that the filters or the range leave out. */
    size_t silent;         /* Selected ones that sent no SparkExecutor. */
    json_t *silent_uuids;  /* One of those. */
    json_t *python_is_off; /* An agent's reason. */
};

static size_t member_count(const struct size *size)
{
    return JP_LENGTH(size->members.items, struct member);
}

static struct member *member_at(const struct size *size, size_t index)
{
    return JP_ITEMS(size->members.items, struct member) + index;
}

static bool has_role(const struct member *member, const char *role)
{
    return strcmp(jp_field_text(member->identity, "role"), role) == 0;
}

/* What the end of a member says of its memory, if the selection reaches that far. */
static int note_end(const struct process_row *row, enum process_status status,
                    struct member *member)
{
    const enum process_cause cause = process_exit_cause(row, status);
    member->is_killed_at_limit = cause == CAUSE_MEMORY_LIMIT;
    member->is_lost = cause != NO_CAUSE && member->running_millis == member->tasks_millis &&
                      member->running_millis >= row->last_millis - WINDOW_SLACK_MILLIS;
    if (cause != CAUSE_OUT_OF_MEMORY)
        return 0;
    json_auto_t *exit = NULL;
    const int result = process_exit_of_row(row, status, &exit);
    member_note_error(member, jp_field_text(exit, "message"));
    return result;
}

static void note_python(struct census *census, const struct process_row *row, struct member *member)
{
    json_auto_t *problems = json_loads(process_text(row, PROCESS_PROBLEMS), 0, NULL);
    json_t *reason = json_object_get(json_object_get(problems, "off"), "integration.spark_python");
    /* An agent that sends no SparkExecutor does not measure the workers either. */
    if (member->request && !reason)
        member->python_nanos = 0;
    if (json_is_string(reason) && !census->python_is_off)
        census->python_is_off = json_incref(reason);
}

static int say_yes(void *context, const struct process_row *row)
{
    return 1;
}

static int note_silent(struct census *census, const struct process_row *row)
{
    /* One that never got as far as taking tasks is no part of the run. */
    const bool has_lasted = row->last_millis - row->first_millis >= LEAST_RUN_MILLIS;
    if ((!has_lasted && census->has_requests) || census->silent++ > 0)
        return 0;
    json_array_clear(census->silent_uuids);
    json_t *uuid = json_string(process_text(row, PROCESS_UUID));
    return json_array_append_new(census->silent_uuids, uuid) == 0 ? 0 : -ENOMEM;
}

/* For an executor of which no record was read, since it is not selected or sent none. */
static int note_absent(struct census *census, const struct process_row *row, bool is_cut)
{
    const int is_selected = selection_visit_process(census->selection, row, say_yes, NULL);
    if (is_selected > 0 && !is_cut)
        return note_silent(census, row);
    census->unselected += row->last_millis > row->first_millis;
    return JP_MIN(is_selected, 0);
}

/* Without `is_indexed`, the process has gone on to another application: its end is not this one's.
 */
static int count_process(struct census *census, const struct process_row *row, bool is_indexed)
{
    const char *uuid = process_text(row, PROCESS_UUID);
    const char *role = process_text(row, PROCESS_ROLE);
    struct member *member = members_find(&census->size->members, uuid);
    const bool is_executor = strcmp(role, "executor") == 0;
    census->has_executors |= is_executor;
    if (member)
        member->is_indexed = is_indexed;
    if (!is_executor && !(member && member->is_counted)) {
        /* In local mode, it is the driver's agent that can say why it sent no such record. */
        if (member && json_array_size(census->silent_uuids) == 0 && !census->has_requests)
            return json_array_append_new(census->silent_uuids, json_string(uuid)) ? -ENOMEM : 0;
        return 0;
    }
    census->first_millis = JP_MIN(census->first_millis, row->first_millis);
    census->last_millis = JP_MAX(census->last_millis, row->last_millis);
    const bool lacks_start = row->first_millis < census->selection->from_millis;
    const bool lacks_end =
        row->last_millis >= census->selection->to_millis &&
        (!member || member->last_millis < row->last_millis - WINDOW_SLACK_MILLIS);
    census->is_cut |= lacks_start || lacks_end;
    if (!member)
        return note_absent(census, row, lacks_start || lacks_end);
    if (!member->request && note_silent(census, row) != 0)
        return -ENOMEM;
    member->has_past = lacks_start || (double)member->first_millis - (double)row->first_millis >
                                          WINDOW_SLACK_MILLIS;
    note_python(census, row, member);
    if (!is_indexed)
        return 0;
    const enum process_status status = process_row_status(row, census->now_millis);
    census->is_running |= status == PROCESS_LIVE;
    return lacks_end ? 0 : note_end(row, status, member);
}

static int count_indexed(void *census, const struct process_row *row)
{
    return count_process(census, row, true);
}

static int count_unindexed(void *context, const struct process_row *row)
{
    struct census *census = context;
    const struct member *member =
        members_find(&census->size->members, process_text(row, PROCESS_UUID));
    return member && !member->is_indexed ? count_process(census, row, false) : 0;
}

/* The index has a driver only under the last application that it ran. */
static int count_processes(struct census *census, struct jp_error *error)
{
    const struct size *size = census->size;
    struct source *source = size->choice.source;
    const struct selection whole = application_whole(&size->choice);
    const int result = source->processes(source, &whole, count_indexed, census, error);
    if (result != 0)
        return result;
    json_auto_t *uuids = json_object();
    const char *uuid;
    json_t *place;
    json_object_foreach (size->members.places, uuid, place) {
        if (!members_find(&size->members, uuid)->is_indexed &&
            json_object_set(uuids, uuid, json_true()) != 0)
            return -ENOMEM;
    }
    return source_find_processes(source, "process", uuids, whole.limits, count_unindexed, census,
                                 error);
}

/* Samples name their process by its executor's id. */
static int add_python_time(struct size *size)
{
    json_auto_t *executors = json_object();
    for (size_t i = 0; i < member_count(size); i++) {
        const struct member *member = member_at(size, i);
        if (member->is_counted &&
            json_object_set_new(executors, jp_field_text(member->identity, "executor"),
                                json_integer((json_int_t)i)) != 0)
            return -ENOMEM;
    }
    struct sample_sum sum;
    for (uint32_t at = 0; gathering_next_sum(&size->choice.gathering, &at, &sum);) {
        const json_t *index = json_object_get(executors, sum.labels[LABEL_EXECUTOR]);
        if (!index || sum_kind(&sum) != JP_KIND_PYTHON ||
            !sum_belongs_to(&sum, application_chosen(&size->choice)))
            continue;
        struct member *member = member_at(size, (size_t)json_integer_value(index));
        member->python_nanos = fmax(member->python_nanos, 0) + (double)sum.value;
    }
    return 0;
}

static bool has_operators(const struct size *size)
{
    struct sample_sum sum;
    for (uint32_t at = 0; gathering_next_sum(&size->choice.gathering, &at, &sum);) {
        if (*sum.labels[LABEL_OPERATOR] && sum_belongs_to(&sum, application_chosen(&size->choice)))
            return true;
    }
    return false;
}

static int quoted_size(const char *text)
{
    return (int)jp_utf8_prefix(text, strnlen(text, QUOTED_BYTES));
}

static int put_why_silent(void *text, json_t *summary)
{
    const json_t *status = json_object_get(summary, SUMMARY_STATUS);
    const json_t *off = json_object_get(status, "off");
    const json_t *settings = json_object_get(status, "settings");
    const json_t *option = json_object_get(settings, "spark");
    const char *reason = jp_field_text(off, "integration.spark_tasks");
    reason = reason ? reason : jp_field_text(off, "integrations");
    if (reason)
        jp_buffer_printf(text, " The agent says: %.*s", quoted_size(reason), reason);
    else if (json_is_false(option) ||
             (json_is_string(option) && strcmp(json_string_value(option), "off") == 0))
        jp_buffer_puts(text, " The agent runs with spark=off.");
    else if (settings && !option)
        jp_buffer_puts(text, " The agent is older than that record.");
    return 0;
}

static int explain_silence(const struct census *census, struct jp_error *error)
{
    struct source *source = census->size->choice.source;
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    if (census->has_requests)
        jp_buffer_printf(&text,
                         "The figures leave out %zu executor%s that sent no SparkExecutor record, "
                         "so the rest are judged only for a shortage.",
                         census->silent, census->silent == 1 ? "" : "s");
    else
        jp_buffer_puts(&text, "No process in the selection sent a SparkExecutor record, so what "
                              "was asked for is not known, and nothing is suggested.");
    const int result =
        source->summaries(source, census->silent_uuids, put_why_silent, &text, error);
    if (!text.failed)
        ADD_MISSING(&census->size->advice, "%s", text.data);
    return text.failed ? -ENOMEM : result;
}

static int explain_gaps(const struct census *census, struct jp_error *error)
{
    struct advice *advice = &census->size->advice;
    const char *python = json_string_value(census->python_is_off);
    if (census->is_cut)
        ADD_MISSING(advice,
                    "The time range has only a part of the run, which lasts from %s to %s. "
                    "So it is judged only for a shortage.",
                    format_time(census->first_millis).text, format_time(census->last_millis).text);
    else if (census->unselected > 0)
        ADD_MISSING(advice,
                    "The selection leaves out %zu of the application's executors, so it is "
                    "judged only for a shortage.",
                    census->unselected);
    else if (census->is_running && census->has_requests)
        ADD_MISSING(advice, "The application is still running, and later stages may need more.");
    if (python)
        ADD_MISSING(advice, "The Python workers' CPU time is not known. The agent says: %.*s",
                    quoted_size(python), python);
    const bool is_reason_given = census->size->usage.count == 0 && census->unselected > 0;
    if (census->silent > 0 || (!census->has_requests && !is_reason_given)) {
        const int result = explain_silence(census, error);
        if (result != 0)
            return result;
    }
    if (!census->has_requests && !census->has_executors)
        ADD_MISSING(advice, "No executor has reported. Unless the application runs in local "
                            "mode, spark.executor.extraJavaOptions needs the agent too.");
    return 0;
}

/* The largest first. */
static int compare_requests(const void *left, const void *right)
{
    const struct request *a = left;
    const struct request *b = right;
    const double figures[][2] = {{a->heap_bytes, b->heap_bytes},
                                 {a->cores, b->cores},
                                 {a->container_bytes, b->container_bytes},
                                 {a->task_cpus, b->task_cpus}};
    int order = 0;
    for (size_t i = 0; order == 0 && i < JP_COUNT(figures); i++)
        order = JP_COMPARE(fmax(figures[i][1], -1), fmax(figures[i][0], -1));
    return order;
}

static int advise_each_size(struct size *size, bool is_whole)
{
    struct request requests[MAX_SIZES + 1];
    size_t count = 0;
    for (size_t i = 0; i < member_count(size) && count <= MAX_SIZES; i++) {
        requests[count] = member_request(member_at(size, i));
        size_t known = 0;
        while (!requests_are_equal(&requests[known], &requests[count]))
            known++;
        count += member_at(size, i)->request && known == count;
    }
    if (count > MAX_SIZES) {
        ADD_MISSING(&size->advice,
                    "The executors have more than %d sizes, so none is judged. A filter on "
                    "executor chooses some.",
                    MAX_SIZES);
        return 0;
    }
    if (count > 1)
        ADD_MISSING(&size->advice,
                    "The executors have %zu sizes, as resource profiles give them. Each is "
                    "judged by itself; change a size where its profile is built.",
                    count);
    qsort(requests, count, sizeof(*requests), compare_requests);
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++) {
        struct usage usage;
        result = usage_sum(&size->members, &requests[i], &usage);
        if (result == 0)
            advise(&size->advice, &usage, is_whole, count > 1);
    }
    return result;
}

static int judge(struct query *query, struct size *size, struct jp_error *error)
{
    json_auto_t *silent_uuids = json_array();
    struct census census = {.size = size,
                            .selection = &size->choice.selection,
                            .now_millis = query->now_millis,
                            .first_millis = INT64_MAX,
                            .silent_uuids = silent_uuids};
    for (size_t i = 0; i < member_count(size); i++)
        census.has_requests |= member_at(size, i)->request != NULL;
    /* Without that record, an executor's use can still be told. */
    for (size_t i = 0; i < member_count(size); i++) {
        struct member *member = member_at(size, i);
        member->is_counted =
            census.has_requests ? member->request != NULL : has_role(member, "executor");
    }
    int result = count_processes(&census, error);
    if (result == 0)
        result = add_python_time(size);
    if (result == 0)
        result = usage_sum(&size->members, NULL, &size->usage);
    if (result == 0 && size->usage.count == 0 && has_operators(size))
        ADD_MISSING(&size->advice, "This is a Flink application, and only Spark's "
                                   "executors can be sized.");
    else if (result == 0)
        result = explain_gaps(&census, error);
    json_decref(census.python_is_off);
    const bool is_whole = !census.is_cut && census.unselected == 0 && census.silent == 0;
    return result == 0 ? advise_each_size(size, is_whole) : result;
}

int size_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct size *size = result;
    size->advice = (struct advice){.suggestions = json_array(), .missing = json_array()};
    if (!size->advice.suggestions || !size->advice.missing)
        return -ENOMEM;
    int status = size_read(query, source, &size->choice, &size->members, error);
    if (status != 0)
        return status;
    query->found = application_chosen(&size->choice) != NULL;
    if (!query->found) {
        ADD_MISSING(&size->advice, "The selection has no stage of a Spark application.");
        status = usage_sum(&size->members, NULL, &size->usage);
    } else {
        status = judge(query, size, error);
    }
    return status == 0 && size->advice.failed ? -ENOMEM : status;
}

void size_free(void *result)
{
    struct size *size = result;
    application_choice_free(&size->choice);
    members_free(&size->members);
    json_decref(size->advice.suggestions);
    json_decref(size->advice.missing);
}

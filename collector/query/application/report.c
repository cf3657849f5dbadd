#include "query/application/report.h"

#include "query/application/matching.h"
#include "query/application/missing.h"
#include "query/back_pressure.h"

#include <errno.h>

int64_t report_rise(const struct matrix *matrix, const struct matrix_row *row)
{
    const uint64_t before =
        row->counterpart ? matrix_weight(matrix, &row->counterpart->amounts) : 0;
    return (int64_t)matrix_weight(matrix, &row->amounts) - (int64_t)before;
}

static int compare_rises(const void *left, const void *right, void *matrix)
{
    const struct matrix_row *a = left;
    const struct matrix_row *b = right;
    int order = JP_COMPARE(report_rise(matrix, b), report_rise(matrix, a));
    if (order == 0)
        order = strverscmp(a->name, b->name);
    return order != 0 ? order : strverscmp(a->job, b->job);
}

static int fill(struct query *query, struct application_report *report, struct matrix *matrix,
                const char *by, struct jp_error *error)
{
    const int result = matrix_fill(matrix, query, by);
    if (result != 0 || matrix_has_stages(matrix) || matrix->row_count == 0)
        return result;
    struct query narrowed = *query;
    narrowed.stacks.selection = matrix->choice.selection;
    struct source *source = matrix->choice.source;
    return back_pressure_find(&narrowed, source->reads_once ? &report->flink_tasks.source : source,
                              matrix, error);
}

static int compare(struct query *query, struct source *source, struct application_report *report,
                   struct jp_error *error)
{
    struct matrix *matrix = &report->matrix;
    int result = fill(query, report, &report->base, matrix->by, error);
    if (result == 0)
        result = match_rows(matrix, &report->base);
    if (result != 0)
        return result;
    qsort_r(matrix->rows, matrix->row_count, sizeof(*matrix->rows), compare_rises, matrix);
    for (size_t i = 0; !report->risen && i < matrix->rows_shown; i++) {
        if (matrix->rows[i].counterpart)
            report->risen = &matrix->rows[i];
    }
    if (!report->risen || !matrix_has_stages(matrix) || query->view != REPORT_WITH_METHODS)
        return 0;
    return grown_methods_find(source, matrix, &report->base, report->risen, &report->methods,
                              error);
}

static bool has_baseline(const struct query *query)
{
    const struct selection *baseline = &query->baseline;
    return query->base_is_previous || baseline->filter_count > 0 ||
           baseline->from_millis != INT64_MIN || baseline->to_millis != INT64_MAX;
}

static int explain_comparison(const struct query *query, struct application_report *report,
                              struct jp_error *error)
{
    const char *service = jp_field_text(application_chosen(&report->matrix.choice), "service");
    if (report_has_base(report))
        return missing_find_in_baseline(&report->matrix, &report->base, report->missing, error);
    const bool has_filters = query->baseline.filter_count > 0;
    if (query->base_is_previous && !has_filters)
        return missing_add(
            report->missing,
            "There is nothing to compare with: the source has no earlier application "
            "of the service %s. --base-where appId=ID names one of any service.",
            service);
    return missing_add(
        report->missing,
        "There is nothing to compare with: the baseline's filters and range select "
        "no %sapplication. Unless they name an appId or a service, it must be of the "
        "service %s.",
        query->base_is_previous ? "earlier " : "", service);
}

int application_run(struct query *query, struct source *source, void *result,
                    struct jp_error *error)
{
    struct application_report *report = result;
    struct matrix *matrix = &report->matrix;
    held_records_init(&report->flink_tasks, FLINK_TASK_TYPE, query->stacks.selection.limits);
    const struct scan_listener listener = {held_records_add, &report->flink_tasks};
    report->wants_base = has_baseline(query);
    report->missing = json_array();
    int status = application_choose(query, source, listener, &matrix->choice,
                                    report->wants_base ? &report->base.choice : NULL, error);
    if (status == 0)
        status = report->missing ? fill(query, report, matrix, query->stacks.by, error) : -ENOMEM;
    query->found = matrix->row_count > 0;
    if (status != 0 || !query->found)
        return status;
    status = missing_find(matrix, report->missing, &report->has_fault, error);
    if (status == 0 && report_has_base(report))
        status = compare(query, source, report, error);
    return status == 0 && report->wants_base ? explain_comparison(query, report, error) : status;
}

void application_free(void *result)
{
    struct application_report *report = result;
    matrix_free(&report->matrix);
    matrix_free(&report->base);
    grown_methods_free(&report->methods);
    held_records_free(&report->flink_tasks);
    json_decref(report->missing);
}

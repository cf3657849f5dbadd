#include "query/application.h"

#include <errno.h>

#define FETCHER_THREAD "Source Data Fetcher"
#define SKEW_RATIO 2.0

static enum activity wait_activity(const char *wait)
{
    if (strcmp(wait, "backPressured") == 0)
        return BACK_PRESSURED;
    return strcmp(wait, "idle") == 0 ? IDLE : OTHER_WAIT;
}

/*
 * False for a kind that the view does not show. A fetcher works for its operator, but beside the
 * task's own thread, so it has no activity. Of sleeping threads, only a task's own has `wait`.
 */
static bool weigh(const struct sample_sum *sum, struct amounts *out)
{
    const size_t kind = sum_kind(sum);
    *out = (struct amounts){0};
    if (kind == JP_KIND_COUNT)
        return false;
    out->kinds[kind] = sum->value;
    if (strcmp(sum->labels[LABEL_KIND], "[wall/on_cpu]") == 0)
        out->activities[ON_CPU] =
            strcmp(sum->labels[LABEL_THREAD], FETCHER_THREAD) == 0 ? 0 : sum->value;
    else if (*sum->labels[LABEL_WAIT])
        out->activities[wait_activity(sum->labels[LABEL_WAIT])] = sum->value;
    return true;
}

static void add_amounts(struct amounts *sum, const struct amounts *part)
{
    for (size_t i = 0; i < JP_KIND_COUNT; i++)
        sum->kinds[i] = jp_add_capped(sum->kinds[i], part->kinds[i]);
    for (size_t i = 0; i < ACTIVITIES; i++)
        sum->activities[i] = jp_add_capped(sum->activities[i], part->activities[i]);
}

uint64_t matrix_weight(const struct matrix *matrix, const struct amounts *amounts)
{
    return jp_add_capped(amounts->kinds[matrix->kind],
                         matrix->kind == JP_KIND_CPU ? amounts->kinds[JP_KIND_PYTHON] : 0);
}

static int compare_rows_of_cells(const struct matrix_cell *a, const struct matrix_cell *b)
{
    const int order = strcmp(a->row, b->row);
    return order != 0 ? order : strcmp(a->job, b->job);
}

static int compare_cells(const void *left, const void *right)
{
    const struct matrix_cell *a = left;
    const struct matrix_cell *b = right;
    const int order = compare_rows_of_cells(a, b);
    return order != 0 ? order : strverscmp(a->name, b->name);
}

static int compare_rows(const void *left, const void *right, void *matrix)
{
    const struct matrix_row *a = left;
    const struct matrix_row *b = right;
    int order = JP_COMPARE(matrix_weight(matrix, &b->amounts), matrix_weight(matrix, &a->amounts));
    if (order == 0)
        order = strverscmp(a->name, b->name);
    return order != 0 ? order : strverscmp(a->job, b->job);
}

static void merge_cells(struct matrix *matrix)
{
    struct matrix_cell *cells = matrix->cells;
    qsort(cells, matrix->cell_count, sizeof(*cells), compare_cells);
    size_t kept = 0;
    for (size_t i = 0; i < matrix->cell_count; i++) {
        if (kept == 0 || compare_cells(&cells[kept - 1], &cells[i]) != 0) {
            cells[kept++] = cells[i];
            continue;
        }
        add_amounts(&cells[kept - 1].amounts, &cells[i].amounts);
        if (strverscmp(cells[i].query, cells[kept - 1].query) > 0)
            cells[kept - 1].query = cells[i].query;
    }
    matrix->cell_count = kept;
}

/* An executor with no sample of the stage has no cell: it may not have existed at the time. */
static void measure_skew(const struct matrix *matrix, struct matrix_row *row)
{
    const size_t kind = matrix->kind;
    const uint64_t total = matrix_weight(matrix, &row->amounts);
    row->skew = -1;
    if (row->cell_count < 2 || total == 0)
        return;
    for (struct matrix_cell *cell = row->cells; cell < row->cells + row->cell_count; cell++) {
        const uint64_t value = matrix_weight(matrix, &cell->amounts);
        const double others = (double)(total - value) / (double)(row->cell_count - 1);
        /* A mean of less than one sample would make any ratio large. */
        const double ratio = (double)value / JP_MAX(others, jp_kinds[kind].typical_weight);
        cell->skewed =
            ratio >= SKEW_RATIO && (double)value - others >= jp_kinds[kind].notable_weight;
        if (!row->largest || value > matrix_weight(matrix, &row->largest->amounts)) {
            row->largest = cell;
            row->skew = JP_MAX(ratio, 1);
        }
    }
}

static int64_t parse_query(const char *label)
{
    const size_t digits = strspn(label, "0123456789");
    return digits > 0 && digits < 19 && !label[digits] ? strtoll(label, NULL, 10) : NOT_KNOWN;
}

static void add_sampled_rows(struct matrix *matrix)
{
    struct matrix_row *row = NULL;
    for (size_t i = 0; i < matrix->cell_count; i++) {
        struct matrix_cell *cell = &matrix->cells[i];
        if (!row || compare_rows_of_cells(row->cells, cell) != 0) {
            row = &matrix->rows[matrix->row_count++];
            *row = (struct matrix_row){
                .name = cell->row, .job = cell->job, .query = NOT_KNOWN, .cells = cell};
        }
        row->cell_count++;
        row->query = JP_MAX(row->query, parse_query(cell->query));
        add_amounts(&row->amounts, &cell->amounts);
    }
}

static bool is_listed(const struct matrix *matrix, const struct stage *stage, const char *key)
{
    const struct stages *stages = matrix_stages(matrix);
    return strcmp(stages_text(stages, stage->application), key) == 0 &&
           stage_is_listed(stages, stage, &matrix->choice.selection);
}

/* Gives the rows their stages, and adds a row for each stage that has no sample. */
static int add_stages(struct matrix *matrix, const char *key)
{
    const struct stages *stages = matrix_stages(matrix);
    JP_AUTO_FREE bool *has_row = calloc(stages->table.count + 1, sizeof(*has_row));
    if (!has_row)
        return -ENOMEM;
    for (struct matrix_row *row = matrix->rows; row < matrix->rows + matrix->row_count; row++) {
        row->stage = stages_find(stages, key, row->name);
        if (!row->stage)
            continue;
        has_row[row->stage - stages_at(stages, 0)] = true;
        if (row->stage->query != NOT_KNOWN)
            row->query = row->stage->query;
    }
    for (uint32_t i = 0; i < stages->table.count; i++) {
        const struct stage *stage = stages_at(stages, i);
        if (!has_row[i] && is_listed(matrix, stage, key))
            matrix->rows[matrix->row_count++] =
                (struct matrix_row){.name = stages_text(stages, stage->name),
                                    .job = "",
                                    .stage = stage,
                                    .query = stage->query};
    }
    return 0;
}

static bool has_stages(const struct matrix *matrix, const json_t *application, const char *key)
{
    struct sample_sum sum;
    for (uint32_t at = 0; gathering_next_sum(&matrix->choice.gathering, &at, &sum);) {
        if (*sum.labels[LABEL_STAGE] && sum_belongs_to(&sum, application))
            return true;
    }
    for (uint32_t i = 0; i < matrix_stages(matrix)->table.count; i++) {
        if (is_listed(matrix, stages_at(matrix_stages(matrix), i), key))
            return true;
    }
    return false;
}

static void add_cells(struct matrix *matrix, const json_t *application)
{
    const bool by_stage = matrix_has_stages(matrix);
    struct sample_sum sum;
    for (uint32_t at = 0; gathering_next_sum(&matrix->choice.gathering, &at, &sum);) {
        struct matrix_cell *cell = &matrix->cells[matrix->cell_count];
        cell->row = sum.labels[by_stage ? LABEL_STAGE : LABEL_OPERATOR];
        cell->job = by_stage ? "" : sum.labels[LABEL_JOB];
        cell->query = sum.labels[LABEL_QUERY];
        cell->name = sum.labels[by_stage ? LABEL_EXECUTOR : LABEL_SUBTASK];
        if (*cell->row && sum_belongs_to(&sum, application) && weigh(&sum, &cell->amounts))
            matrix->cell_count++;
    }
    merge_cells(matrix);
}

static size_t count_sums(const struct gathering *gathering)
{
    size_t count = 0;
    struct sample_sum sum;
    for (uint32_t at = 0; gathering_next_sum(gathering, &at, &sum);)
        count++;
    return count;
}

int matrix_fill(struct matrix *matrix, const struct query *query, const char *by)
{
    const json_t *application = application_chosen(&matrix->choice);
    JP_AUTO_BUFFER struct jp_buffer buffer = {0};
    const char *key = application_key_of(&buffer, application);
    const bool by_stage =
        by ? strcmp(by, "stage") == 0 : !application || has_stages(matrix, application, key);
    matrix->applications = matrix->choice.applications;
    matrix->by = by_stage ? "stage" : "operator";
    matrix->across = by_stage ? "executor" : "subtask";
    matrix->kind = query->kind ? (size_t)(jp_kind_find(query->kind) - jp_kinds) : JP_KIND_CPU;
    if (!application)
        return 0;
    matrix->cells = calloc(count_sums(&matrix->choice.gathering) + 1, sizeof(*matrix->cells));
    if (!matrix->cells || buffer.failed)
        return -ENOMEM;
    add_cells(matrix, application);
    matrix->rows =
        calloc(matrix->cell_count + matrix_stages(matrix)->table.count + 1, sizeof(*matrix->rows));
    if (!matrix->rows)
        return -ENOMEM;
    add_sampled_rows(matrix);
    const int result = by_stage ? add_stages(matrix, key) : 0;
    for (size_t i = 0; i < matrix->row_count; i++)
        measure_skew(matrix, &matrix->rows[i]);
    qsort_r(matrix->rows, matrix->row_count, sizeof(*matrix->rows), compare_rows, matrix);
    matrix->rows_shown =
        query->limit > 0 ? JP_MIN(query->limit, matrix->row_count) : matrix->row_count;
    return result;
}

void matrix_free(struct matrix *matrix)
{
    for (size_t i = 0; i < matrix->row_count; i++)
        json_decref(matrix->rows[i].holds_up);
    free(matrix->rows);
    free(matrix->cells);
    application_choice_free(&matrix->choice);
}

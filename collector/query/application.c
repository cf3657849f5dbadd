#include "query/application.h"

#include "select/selection.h"
#include "select/stacks.h"

#include <errno.h>
#include <string.h>

#define FETCHER_THREAD "Source Data Fetcher"
#define SKEW_RATIO 2.0

enum level {
    KIND,
    APP_ID,
    SERVICE,
    EXECUTOR,
    STAGE,
    OPERATOR,
    SUBTASK,
    THREAD,
    WAIT,
    LEVELS
};

/* One for each level below the kind. */
static const char *const sum_keys[] = {"appId",   "service", "executor", "stage", "operator",
                                       "subtask", "thread",  "wait",     NULL};

struct sum {
    const char *labels[LEVELS];
    uint64_t value;
};

/* Whether the node holds a sum that belongs to a stage or an operator, as `by` asks. */
static bool read_sum(const struct jp_call_tree *tree, uint32_t number, const char *by,
                     struct sum *out)
{
    out->value = jp_call_tree_node(tree, number)->self;
    if (out->value == 0)
        return false;
    for (int level = LEVELS - 1; level >= 0; level--) {
        const struct jp_call_node *node = jp_call_tree_node(tree, number);
        out->labels[level] = jp_call_tree_name(tree, node->frame);
        number = node->parent;
    }
    if (!by)
        return *out->labels[STAGE] || *out->labels[OPERATOR];
    return *out->labels[strcmp(by, "stage") == 0 ? STAGE : OPERATOR];
}

/* Processes that have no appId belong together by service. */
static const char *application_key(struct jp_buffer *key, const char *app_id, const char *service)
{
    key->size = 0;
    jp_buffer_printf(key, *app_id ? "appId=%s" : "service=%s", *app_id ? app_id : service);
    return key->failed ? "" : key->data;
}

/*
 * Fills `found` with an object for each application, under its key. Of an application's services it
 * names the first in byte order, since the order of the tree's nodes depends on the source.
 */
static int find_applications(const struct jp_call_tree *tree, const char *by, json_t *found)
{
    JP_AUTO_BUFFER struct jp_buffer buffer = {0};
    struct sum sum;
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        if (!read_sum(tree, number, by, &sum))
            continue;
        const char *key = application_key(&buffer, sum.labels[APP_ID], sum.labels[SERVICE]);
        const char *named = jp_field_text(json_object_get(found, key), "service");
        if ((!named || strcmp(sum.labels[SERVICE], named) < 0) &&
            json_object_set_new(found, key,
                                json_pack("{ss ss si}", "appId", sum.labels[APP_ID], "service",
                                          sum.labels[SERVICE], "lastMillis", 0)) != 0)
            return -ENOMEM;
    }
    return buffer.failed ? -ENOMEM : 0;
}

static int note_last_report(void *found, const struct process_row *row)
{
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    json_t *application =
        json_object_get(found, application_key(&key, process_text(row, PROCESS_APP_ID),
                                               process_text(row, PROCESS_SERVICE)));
    const int64_t last = row->last_millis;
    if (application && last > jp_field_integer(application, "lastMillis"))
        json_integer_set(json_object_get(application, "lastMillis"), last);
    return key.failed ? -ENOMEM : 0;
}

/* Of any of an application's processes, whatever else the query selects. */
static int find_last_reports(const struct query *query, struct source *source, json_t *found,
                             struct jp_error *error)
{
    json_auto_t *ids = json_object();
    json_auto_t *services = json_object();
    const char *key;
    json_t *application;
    json_object_foreach (found, key, application) {
        const char *id = jp_field_text(application, "appId");
        if (json_object_set(*id ? ids : services, *id ? id : jp_field_text(application, "service"),
                            json_true()) != 0)
            return -ENOMEM;
    }
    struct query_limits *limits = query->stacks.selection.limits;
    const int result =
        source_find_processes(source, "appId", ids, limits, note_last_report, found, error);
    return result != 0 ? result
                       : source_find_processes(source, "service", services, limits,
                                               note_last_report, found, error);
}

static int compare_applications(const void *left, const void *right, void *found)
{
    const json_t *a = json_object_get(found, *(const char *const *)left);
    const json_t *b = json_object_get(found, *(const char *const *)right);
    const int64_t last_a = jp_field_integer(a, "lastMillis");
    const int64_t last_b = jp_field_integer(b, "lastMillis");
    if (last_a != last_b)
        return last_a > last_b ? -1 : 1;
    const int order = strverscmp(jp_field_text(b, "appId"), jp_field_text(a, "appId"));
    return order != 0 ? order : strcmp(jp_field_text(a, "service"), jp_field_text(b, "service"));
}

/* Appends the selection's applications to `list`, the one that reported last first. */
static int list_applications(const struct query *query, struct source *source,
                             const struct jp_call_tree *tree, json_t *list, struct jp_error *error)
{
    json_auto_t *found = json_object();
    int result = find_applications(tree, query->stacks.by, found);
    if (result == 0)
        result = find_last_reports(query, source, found, error);
    if (result != 0)
        return result;
    JP_AUTO_FREE const char **keys = sorted_keys(found, compare_applications);
    if (!keys)
        return -ENOMEM;
    for (size_t i = 0; keys[i] && result == 0; i++)
        result = json_array_append(list, json_object_get(found, keys[i])) == 0 ? 0 : -ENOMEM;
    return result;
}

static bool belongs_to(const struct sum *sum, const json_t *application)
{
    const char *app_id = jp_field_text(application, "appId");
    return strcmp(sum->labels[APP_ID], app_id) == 0 &&
           (*app_id || strcmp(sum->labels[SERVICE], jp_field_text(application, "service")) == 0);
}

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
static bool weigh(const struct sum *sum, struct amounts *out)
{
    const char *name = sum->labels[KIND] + strlen("[");
    const bool is_on_cpu = strcmp(name, "wall/on_cpu]") == 0;
    const bool is_wall = is_on_cpu || strcmp(name, "wall/off_cpu]") == 0;
    const size_t size = is_wall ? strlen("wall") : strlen(name) - strlen("]");
    *out = (struct amounts){0};
    if (is_on_cpu)
        out->activities[ON_CPU] = strcmp(sum->labels[THREAD], FETCHER_THREAD) == 0 ? 0 : sum->value;
    else if (*sum->labels[WAIT])
        out->activities[wait_activity(sum->labels[WAIT])] = sum->value;
    for (size_t i = 0; i < JP_KIND_COUNT; i++) {
        if (!jp_kinds[i].is_level && strlen(jp_kinds[i].name) == size &&
            memcmp(jp_kinds[i].name, name, size) == 0) {
            out->kinds[i] = sum->value;
            return true;
        }
    }
    return false;
}

static bool has_stages(const struct jp_call_tree *tree, const json_t *application)
{
    struct sum sum;
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        if (read_sum(tree, number, "stage", &sum) && belongs_to(&sum, application))
            return true;
    }
    return false;
}

static void add_amounts(struct amounts *sum, const struct amounts *part)
{
    for (size_t i = 0; i < JP_KIND_COUNT; i++)
        sum->kinds[i] = jp_add_capped(sum->kinds[i], part->kinds[i]);
    for (size_t i = 0; i < ACTIVITIES; i++)
        sum->activities[i] = jp_add_capped(sum->activities[i], part->activities[i]);
}

static int compare_cells(const void *left, const void *right)
{
    const struct matrix_cell *a = left;
    const struct matrix_cell *b = right;
    const int order = strcmp(a->row, b->row);
    return order != 0 ? order : strverscmp(a->name, b->name);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct matrix_row *a = left;
    const struct matrix_row *b = right;
    const size_t kind = *(const size_t *)context;
    if (a->amounts.kinds[kind] != b->amounts.kinds[kind])
        return a->amounts.kinds[kind] > b->amounts.kinds[kind] ? -1 : 1;
    return strverscmp(a->name, b->name);
}

static void merge_cells(struct matrix *matrix)
{
    struct matrix_cell *cells = matrix->cells;
    qsort(cells, matrix->cell_count, sizeof(*cells), compare_cells);
    size_t kept = 0;
    for (size_t i = 0; i < matrix->cell_count; i++) {
        if (kept > 0 && compare_cells(&cells[kept - 1], &cells[i]) == 0)
            add_amounts(&cells[kept - 1].amounts, &cells[i].amounts);
        else
            cells[kept++] = cells[i];
    }
    matrix->cell_count = kept;
}

/* An executor with no sample of the stage has no cell: it may not have existed at the time. */
static void measure_skew(struct matrix_row *row, size_t kind)
{
    const uint64_t total = row->amounts.kinds[kind];
    row->skew = -1;
    if (row->cell_count < 2 || total == 0)
        return;
    for (struct matrix_cell *cell = row->cells; cell < row->cells + row->cell_count; cell++) {
        const uint64_t value = cell->amounts.kinds[kind];
        const double others = (double)(total - value) / (double)(row->cell_count - 1);
        /* A mean of less than one sample would make any ratio large. */
        const double ratio = (double)value / JP_MAX(others, jp_kinds[kind].typical_weight);
        cell->skewed =
            ratio >= SKEW_RATIO && (double)value - others >= jp_kinds[kind].notable_weight;
        if (!row->largest || value > row->largest->amounts.kinds[kind]) {
            row->largest = cell;
            row->skew = JP_MAX(ratio, 1);
        }
    }
}

/* Merges the cells that have the same names, then makes and ranks the rows. */
static int rank_rows(struct matrix *matrix)
{
    merge_cells(matrix);
    matrix->rows = calloc(matrix->cell_count + 1, sizeof(*matrix->rows));
    if (!matrix->rows)
        return -ENOMEM;
    struct matrix_row *row = NULL;
    for (size_t i = 0; i < matrix->cell_count; i++) {
        struct matrix_cell *cell = &matrix->cells[i];
        if (!row || strcmp(row->name, cell->row) != 0) {
            row = &matrix->rows[matrix->row_count++];
            *row = (struct matrix_row){.name = cell->row, .cells = cell};
        }
        row->cell_count++;
        add_amounts(&row->amounts, &cell->amounts);
    }
    for (size_t i = 0; i < matrix->row_count; i++)
        measure_skew(&matrix->rows[i], matrix->kind);
    qsort_r(matrix->rows, matrix->row_count, sizeof(*matrix->rows), compare_rows, &matrix->kind);
    return 0;
}

static int fill_matrix(const struct query *query, struct matrix *matrix)
{
    const struct jp_call_tree *tree = &matrix->sums;
    const json_t *application = json_array_get(matrix->applications, 0);
    const bool by_stage = query->stacks.by ? strcmp(query->stacks.by, "stage") == 0
                                           : !application || has_stages(tree, application);
    matrix->by = by_stage ? "stage" : "operator";
    matrix->across = by_stage ? "executor" : "subtask";
    matrix->kind = query->kind ? (size_t)(jp_kind_find(query->kind) - jp_kinds) : JP_KIND_CPU;
    matrix->cells = calloc(tree->nodes.count, sizeof(*matrix->cells));
    if (!matrix->cells)
        return -ENOMEM;
    struct sum sum;
    for (uint32_t number = 1; application && number < tree->nodes.count; number++) {
        struct matrix_cell *cell = &matrix->cells[matrix->cell_count];
        if (!read_sum(tree, number, matrix->by, &sum) || !belongs_to(&sum, application) ||
            !weigh(&sum, &cell->amounts))
            continue;
        cell->row = sum.labels[by_stage ? STAGE : OPERATOR];
        cell->name = sum.labels[by_stage ? EXECUTOR : SUBTASK];
        matrix->cell_count++;
    }
    return rank_rows(matrix);
}

int application_run(struct query *query, struct source *source, void *result,
                    struct jp_error *error)
{
    struct matrix *matrix = result;
    struct stack_query sums = {
        .selection = query->stacks.selection, .by_kind = true, .sum_by = sum_keys};
    /* Rollups have exact totals. */
    if (sums.selection.resolution == RESOLUTION_FINEST)
        sums.selection.resolution = RESOLUTION_AUTO;
    matrix->applications = json_array();
    int status = jp_call_tree_init(&matrix->sums);
    if (status == 0)
        status = read_stacks(source, &sums, &query->reading, &matrix->sums, NULL, error);
    if (status == 0)
        status = jp_call_tree_failed(&matrix->sums)
                     ? -ENOMEM
                     : list_applications(query, source, &matrix->sums, matrix->applications, error);
    if (status == 0)
        status = fill_matrix(query, matrix);
    matrix->rows_shown =
        query->limit > 0 ? JP_MIN(query->limit, matrix->row_count) : matrix->row_count;
    query->found = matrix->row_count > 0;
    return status;
}

void application_free(void *result)
{
    struct matrix *matrix = result;
    json_decref(matrix->applications);
    free(matrix->rows);
    free(matrix->cells);
    jp_call_tree_free(&matrix->sums);
}

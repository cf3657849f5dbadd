/* The application command: has the source sum samples by their labels, and picks one application.
 */
#include "query/application.h"

#include "query/shape.h"
#include "select/selection.h"

#include <errno.h>
#include <string.h>

#define FETCHER_THREAD "Source Data Fetcher"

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

/* Fills `found` with an object for each application, under its key. */
static int find_applications(const struct jp_call_tree *tree, const char *by, json_t *found)
{
    JP_AUTO_BUFFER struct jp_buffer buffer = {0};
    struct sum sum;
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        if (!read_sum(tree, number, by, &sum))
            continue;
        const char *key = application_key(&buffer, sum.labels[APP_ID], sum.labels[SERVICE]);
        if (!json_object_get(found, key) &&
            json_object_set_new(found, key,
                                json_pack("{ss ss si}", "appId", sum.labels[APP_ID], "service",
                                          sum.labels[SERVICE], "lastMillis", 0)) != 0)
            return -ENOMEM;
    }
    return buffer.failed ? -ENOMEM : 0;
}

static int note_last_report(void *found, json_t *summary)
{
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    json_t *application =
        json_object_get(found, application_key(&key, filter_value("appId", summary, NULL),
                                               filter_value("service", summary, NULL)));
    const int64_t last = jp_field_integer(summary, "lastMillis");
    if (application && last > jp_field_integer(application, "lastMillis"))
        json_integer_set(json_object_get(application, "lastMillis"), last);
    return key.failed ? -ENOMEM : 0;
}

static int compare_applications(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left;
    const json_t *b = *(json_t *const *)right;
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
    int result = find_applications(tree, query->application_by, found);
    if (result == 0)
        result =
            source->processes(source, &query->stacks.selection, note_last_report, found, error);
    if (result != 0)
        return result;
    JP_AUTO_FREE json_t **sorted = calloc(json_object_size(found) + 1, sizeof(json_t *));
    if (!sorted)
        return -ENOMEM;
    size_t count = 0;
    for (void *at = json_object_iter(found); at; at = json_object_iter_next(found, at))
        sorted[count++] = json_object_iter_value(at);
    qsort(sorted, count, sizeof(json_t *), compare_applications);
    for (size_t i = 0; i < count && result == 0; i++)
        result = json_array_append(list, sorted[i]) == 0 ? 0 : -ENOMEM;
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
    const size_t size = strcspn(name, "/]");
    *out = (struct amounts){0};
    if (strcmp(name + size, "/on_cpu]") == 0)
        out->activities[ON_CPU] = strcmp(sum->labels[THREAD], FETCHER_THREAD) == 0 ? 0 : sum->value;
    else if (*sum->labels[WAIT])
        out->activities[wait_activity(sum->labels[WAIT])] = sum->value;
    for (size_t i = 0; i < APPLICATION_KINDS; i++) {
        if (strlen(profile_kinds[i].name) == size &&
            memcmp(profile_kinds[i].name, name, size) == 0) {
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

/* `application` is NULL where there is none. The matrix borrows the tree's names. */
static int fill_matrix(const struct query *query, const struct jp_call_tree *tree,
                       const json_t *application, struct matrix *matrix)
{
    const bool by_stage = query->application_by ? strcmp(query->application_by, "stage") == 0
                                                : !application || has_stages(tree, application);
    matrix->by = by_stage ? "stage" : "operator";
    matrix->across = by_stage ? "executor" : "subtask";
    matrix->kind = query->kind ? (size_t)(query->kind - profile_kinds) : 0;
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
    return matrix_finish(matrix);
}

int run_application(struct query *query, struct source *source, FILE *out, struct jp_error *error)
{
    const struct stack_query sums = {
        .selection = query->stacks.selection, .by_kind = true, .sum_by = sum_keys};
    json_auto_t *applications = json_array();
    struct matrix matrix = {0};
    struct jp_call_tree tree;
    int result = jp_call_tree_init(&tree);
    if (result == 0)
        result = shape_merge(&sums, source, &tree, error);
    if (result == 0)
        result = jp_call_tree_failed(&tree)
                     ? -ENOMEM
                     : list_applications(query, source, &tree, applications, error);
    if (result == 0)
        result = fill_matrix(query, &tree, json_array_get(applications, 0), &matrix);
    query->found = matrix.row_count > 0;
    if (result == 0)
        result = application_print(query, &matrix, applications, out);
    free(matrix.rows);
    free(matrix.cells);
    jp_call_tree_free(&tree);
    return result;
}

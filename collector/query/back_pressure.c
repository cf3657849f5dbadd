#include "query/back_pressure.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "rollup/cluster_records.h"

#include <errno.h>
#include <string.h>

/* Shares of a subtask's time. Up to the first, Flink's own page calls back pressure "OK". */
#define BACK_PRESSURED_ABOVE 0.1
#define BUSY_FROM 0.7
/* How much more a reader may idle than the least idle one, and still count as the slowest. */
#define SLOWEST_MARGIN 0.1
/* How much less a cause may work than its writer waits. Beyond that, the network is the limit. */
#define CAUSE_MARGIN 0.2
/* The shares of a shorter time rest on too few samples. */
#define SHORTEST_NANOS (1000.0 * JP_NANOS_PER_MILLI)

/* An agent repeats its records in the first window of each minute. */
#define GRAPH_PERIOD_MILLIS 60000
/* About what one entry of a JSON object or array takes, beside its key. */
#define ENTRY_BYTES 128

/* The subtasks of one operator. Each figure is the highest share that one of them has. */
struct load {
    bool is_measured;
    double back_pressured;
    double occupied;         /* Not idle. */
    double occupied_blocked; /* The same, among those that are back-pressured. */
    double busy_unblocked;   /* On-CPU or in its own waits, among the others. */
};

static struct load load_of(const struct matrix_row *row)
{
    struct load load = {0};
    for (size_t i = 0; i < row->cell_count; i++) {
        const uint64_t *nanos = row->cells[i].amounts.activities;
        const double working = (double)nanos[ON_CPU] + (double)nanos[OTHER_WAIT];
        const double total = working + (double)nanos[BACK_PRESSURED] + (double)nanos[IDLE];
        if (total < SHORTEST_NANOS)
            continue;
        const double busy = working / total;
        const double blocked = (double)nanos[BACK_PRESSURED] / total;
        load.is_measured = true;
        load.back_pressured = JP_MAX(load.back_pressured, blocked);
        load.occupied = JP_MAX(load.occupied, busy + blocked);
        if (blocked > BACK_PRESSURED_ABOVE)
            load.occupied_blocked = JP_MAX(load.occupied_blocked, busy + blocked);
        else
            load.busy_unblocked = JP_MAX(load.busy_unblocked, busy);
    }
    return load;
}

/* One for each row of the matrix, and a last one for all operators that have no row. */
struct node {
    struct load load;
    double slowest_reader;   /* The highest `occupied` of those that read from it. */
    struct jp_buffer inputs; /* The numbers, as size_t, of the nodes that it reads from. */
    size_t reached_from;     /* The number of the latest cause that holds it up, plus one. */
};

struct graph {
    const struct matrix *matrix;
    struct query_limits *limits;
    struct node *nodes;
    json_t *rows;         /* Each row's number, by job and operator. */
    json_t *writers;      /* By job id and data set: a node's number. */
    json_t *readers;      /* By job id and data set: an object whose values are nodes' numbers. */
    struct jp_buffer key; /* The latest that was made. */
};

/* Two texts as one key, which no other two make. NULL when memory runs out. */
static const char *pair_key(struct graph *graph, const char *first, const char *second)
{
    graph->key.size = 0;
    jp_buffer_printf(&graph->key, "%zu %s%s", strlen(first), first, second);
    return graph->key.failed ? NULL : graph->key.data;
}

/* Takes over `value`. Leaves an entry that exists as it is. */
static int add_entry(struct graph *graph, json_t *object, const char *key, json_t *value)
{
    if (!key || json_object_get(object, key)) {
        json_decref(value);
        return key ? 0 : -ENOMEM;
    }
    if (json_object_set_new_nocheck(object, key, value) != 0)
        return -ENOMEM;
    return query_limits_hold(graph->limits, ENTRY_BYTES + strlen(key));
}

static int add_reader(struct graph *graph, const char *key, size_t node)
{
    char name[24];
    snprintf(name, sizeof name, "%zu", node);
    const int result = add_entry(graph, graph->readers, key, json_object());
    return result != 0 ? result
                       : add_entry(graph, json_object_get(graph->readers, key), name,
                                   json_integer((json_int_t)node));
}

static int add_writer(struct graph *graph, const char *key, size_t node)
{
    return add_entry(graph, graph->writers, key, json_integer((json_int_t)node));
}

static int add_data_sets(struct graph *graph, const char *job_id, const json_t *ids, size_t node,
                         int (*add)(struct graph *graph, const char *key, size_t node))
{
    int result = 0;
    for (size_t i = 0; i < json_array_size(ids) && result == 0; i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        if (id)
            result = add(graph, pair_key(graph, job_id, id), node);
    }
    return result;
}

static int add_task(void *context, const struct jp_record *record)
{
    struct graph *graph = context;
    const json_t *task = record->json;
    const char *job = jp_field_text(task, "job");
    const char *job_id = jp_field_text(task, "jobId");
    const char *name = jp_field_text(task, "operator");
    if (!job || !job_id || !name)
        return 0;
    const char *key = pair_key(graph, job, name);
    if (!key)
        return -ENOMEM;
    const json_t *row = json_object_get(graph->rows, key);
    const size_t node = row ? (size_t)json_integer_value(row) : graph->matrix->row_count;
    const int result =
        add_data_sets(graph, job_id, json_object_get(task, "reads"), node, add_reader);
    return result != 0
               ? result
               : add_data_sets(graph, job_id, json_object_get(task, "writes"), node, add_writer);
}

/*
 * Of the whole application, whatever else the query selects. The range starts one to two minutes
 * earlier, so that the shortest has a record of each task, even if one was lost.
 */
static int read_tasks(struct graph *graph, const struct query *query, struct source *source,
                      struct jp_error *error)
{
    const json_t *application = json_array_get(graph->matrix->applications, 0);
    const struct filter filters[] = {
        {.key = "appId", .value = jp_field_text(application, "appId")},
        {.key = "service", .value = jp_field_text(application, "service")},
    };
    const struct selection *asked = &query->stacks.selection;
    const int64_t from = asked->from_millis;
    const struct selection selection = {
        .type = FLINK_TASK_TYPE,
        .from_millis = from <= 0 ? from : (from / GRAPH_PERIOD_MILLIS - 1) * GRAPH_PERIOD_MILLIS,
        .to_millis = asked->to_millis,
        .filters = filters,
        .filter_count = *filters[0].value ? 1 : 2,
        .resolution = RESOLUTION_AUTO,
        .limits = graph->limits,
    };
    return read_records(source, &selection, &(struct reading){0}, add_task, graph, error);
}

/* Only the edges that leave a back-pressured operator matter. */
static int join_nodes(struct graph *graph)
{
    const char *key;
    json_t *number;
    json_object_foreach (graph->writers, key, number) {
        const size_t from = (size_t)json_integer_value(number);
        struct node *writer = &graph->nodes[from];
        if (writer->load.back_pressured <= BACK_PRESSURED_ABOVE)
            continue;
        json_t *readers = json_object_get(graph->readers, key);
        const char *name;
        json_t *to;
        json_object_foreach (readers, name, to) {
            struct node *reader = &graph->nodes[json_integer_value(to)];
            /* A reader of which nothing is known may be the slowest. */
            const double occupied = reader->load.is_measured ? reader->load.occupied : 1;
            writer->slowest_reader = JP_MAX(writer->slowest_reader, occupied);
            jp_buffer_append(&reader->inputs, &from, sizeof(from));
            if (reader->inputs.failed)
                return -ENOMEM;
        }
    }
    return 0;
}

/* Whether the writer waits for this reader's own work, or else for its back pressure. */
static bool waits_for(const struct node *writer, const struct node *reader, bool for_its_work)
{
    const double least = writer->slowest_reader - SLOWEST_MARGIN;
    if (!for_its_work)
        return reader->load.occupied_blocked >= least;
    return reader->load.busy_unblocked >= JP_MAX(least, writer->load.back_pressured - CAUSE_MARGIN);
}

static int add_held_up(struct graph *graph, struct matrix_row *cause, size_t held_up)
{
    const char *name = graph->matrix->rows[held_up].name;
    if (!cause->holds_up)
        cause->holds_up = json_array();
    if (json_array_append_new(cause->holds_up, json_string_nocheck(name)) != 0)
        return -ENOMEM;
    return query_limits_hold(graph->limits, ENTRY_BYTES + strlen(name));
}

/* Lists the nearest first. `queue` has room for every node. */
static int walk_upstream(struct graph *graph, size_t cause, size_t *queue)
{
    size_t count = 0;
    queue[count++] = cause;
    graph->nodes[cause].reached_from = cause + 1;
    int result = 0;
    for (size_t next = 0; next < count && result == 0; next++) {
        const struct node *reader = &graph->nodes[queue[next]];
        for (size_t at = 0; at < reader->inputs.size && result == 0; at += sizeof(size_t)) {
            size_t from;
            memcpy(&from, reader->inputs.data + at, sizeof(from));
            struct node *writer = &graph->nodes[from];
            result = query_limits_check_step(graph->limits);
            if (result == 0 && writer->reached_from != cause + 1 &&
                waits_for(writer, reader, next == 0)) {
                writer->reached_from = cause + 1;
                queue[count++] = from;
                result = add_held_up(graph, &graph->matrix->rows[cause], from);
            }
        }
    }
    return result;
}

static int find_causes(struct graph *graph, const struct query *query, struct source *source,
                       struct jp_error *error)
{
    const struct matrix *matrix = graph->matrix;
    bool has_back_pressure = false;
    int result = 0;
    for (size_t i = 0; i < matrix->row_count && result == 0; i++) {
        const struct matrix_row *row = &matrix->rows[i];
        graph->nodes[i].load = load_of(row);
        has_back_pressure |= graph->nodes[i].load.back_pressured > BACK_PRESSURED_ABOVE;
        result = add_entry(graph, graph->rows, pair_key(graph, row->job ? row->job : "", row->name),
                           json_integer((json_int_t)i));
    }
    if (result != 0 || !has_back_pressure)
        return result;
    result = read_tasks(graph, query, source, error);
    if (result == 0)
        result = join_nodes(graph);
    JP_AUTO_FREE size_t *queue = calloc(matrix->row_count, sizeof(*queue));
    if (!queue)
        return -ENOMEM;
    for (size_t i = 0; i < matrix->row_count && result == 0; i++)
        if (graph->nodes[i].load.busy_unblocked >= BUSY_FROM)
            result = walk_upstream(graph, i, queue);
    return result;
}

int back_pressure_find(struct query *query, struct source *source, struct matrix *matrix,
                       struct jp_error *error)
{
    json_auto_t *rows = json_object();
    json_auto_t *writers = json_object();
    json_auto_t *readers = json_object();
    JP_AUTO_FREE struct node *nodes = calloc(matrix->row_count + 1, sizeof(*nodes));
    if (!rows || !writers || !readers || !nodes)
        return -ENOMEM;
    struct graph graph = {.matrix = matrix,
                          .limits = query->stacks.selection.limits,
                          .nodes = nodes,
                          .rows = rows,
                          .writers = writers,
                          .readers = readers};
    const int result = find_causes(&graph, query, source, error);
    for (size_t i = 0; i <= matrix->row_count; i++)
        jp_buffer_free(&nodes[i].inputs);
    jp_buffer_free(&graph.key);
    return result;
}

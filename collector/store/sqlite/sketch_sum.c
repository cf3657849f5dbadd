/*
 * Each sample's weight first goes to the node where its stack leaves the outline. If that is not
 * its leaf, the sample is a stray. Rounds then push strays off every node that the graph will show:
 * one step by the frame that the sketch names, and after that by decoding the record. Once no shown
 * node has a stray, all that the graph shows is exact, by induction from the root. Paths wide
 * enough to be shown soon join the outline, so few records are decoded.
 */
#include "sketch_sum.h"

#include "outline.h"
#include "reader.h"
#include "select/query_limits.h"
#include "select/widths.h"
#include "sketch_rows.h"

#include <errno.h>
#include <string.h>

/* One transaction for each record is slow, and one for all would keep the log from being reset. */
#define RECORDS_PER_TRANSACTION 256

struct sample {
    uint64_t value;
    uint32_t node; /* The outline's, or once it has taken its step, the tree's. */
    uint32_t exit; /* As in the sketch. Its step adds STEPPED. */
};

#define HAS_MORE 1U
#define STEPPED 0x80000000U

/* A selected record. */
struct sketched {
    struct outline *outline;
    struct sample *strays;
    size_t count;
};

struct sum {
    struct source *source;
    struct connection *connection;
    struct stack_merge merge;
    struct query_limits *limits;
    struct outline *outlines;
    const struct reader_entry *entries;
    struct sketched *records;
    size_t record_count;
    struct sample *scratch;
    size_t scratch_count;
    struct widths widths; /* When the round began. */
    bool tests_labels;
};

static bool is_well(struct sum *sum, bool allocated)
{
    if (!allocated || jp_call_tree_failed(sum->merge.tree))
        connection_fail(sum->connection, -ENOMEM, "out of memory");
    if (sum->connection->result == 0 && query_limits_check_tree(sum->limits, sum->merge.tree) != 0)
        connection_fail(sum->connection, -E2BIG, sum->limits->cause.text);
    return reader_may_continue(sum->source);
}

static struct outline *find_outline(struct sum *sum, int64_t id)
{
    struct outline *outline = sum->outlines;
    while (outline && outline->id != id)
        outline = outline->next;
    if (outline)
        return outline;
    outline = outline_load(sum->connection, id, &sum->merge);
    if (outline) {
        outline->next = sum->outlines;
        sum->outlines = outline;
        (void)query_limits_hold(sum->limits, outline_bytes(outline));
    }
    return outline;
}

/* Fills the scratch space with the samples that the query takes. False if they are damaged. */
static bool read_rows(struct sum *sum, struct outline *outline, const struct sketch_rows *rows)
{
    const struct stack_query *query = sum->merge.query;
    const enum sketch_field field = query->use_samples ? SKETCH_COUNT : SKETCH_WEIGHT;
    const uint64_t unit = query->use_samples ? 1 : rows->divisor;
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const uint64_t node = sketch_rows_field(rows, i, SKETCH_NODE);
        const uint64_t exit = sketch_rows_field(rows, i, SKETCH_EXIT);
        const uint64_t labels = sketch_rows_field(rows, i, SKETCH_LABEL_SET);
        if (node >= outline->node_count || exit / 2 > outline->text_count || exit == HAS_MORE ||
            labels >= outline->text_count)
            return false;
        const uint64_t value = sketch_rows_field(rows, i, field) * unit;
        sum->scratch[count] = (struct sample){value, (uint32_t)node, (uint32_t)exit};
        count += value > 0 && (!sum->tests_labels ||
                               outline_has_label_set(outline, sum->connection, (uint32_t)labels));
    }
    sum->scratch_count = count;
    return true;
}

/* False if the record has no sketch, and after a failure. */
static bool read_sketch(struct sum *sum, size_t index)
{
    AUTO_RESET sqlite3_stmt *row =
        connection_query(sum->connection, "SELECT outline, body FROM sketches WHERE record = ?1",
                         "i", sum->entries[index].id);
    if (!connection_step(sum->connection, row))
        return false;
    struct outline *outline = find_outline(sum, sqlite3_column_int64(row, 0));
    const uint8_t *bytes = sqlite3_column_blob(row, 1);
    struct sketch_rows rows = {0};
    const bool is_whole = sketch_rows_open(bytes, (size_t)sqlite3_column_bytes(row, 1), &rows);
    free(sum->scratch);
    sum->scratch = reallocarray(NULL, rows.count + 1, sizeof(*sum->scratch));
    if (outline && sum->scratch && !(is_whole && read_rows(sum, outline, &rows)))
        connection_fail(sum->connection, -EIO, "a stored sketch is damaged");
    sum->records[index].outline = outline;
    return is_well(sum, sum->scratch != NULL) && outline && sum->scratch;
}

static void add_record(struct sum *sum, size_t index)
{
    const int result =
        reader_visit(sum->source, sum->entries[index].id, stacks_add_record, &sum->merge);
    if (result != 0)
        connection_fail(sum->connection, result,
                        result == -ENOMEM ? "out of memory" : sum->merge.error->text);
    (void)query_limits_check_time(sum->limits);
}

static void add_sketch(struct sum *sum, struct sketched *record)
{
    uint64_t *sums = record->outline->sums;
    size_t strays = 0;
    for (size_t i = 0; i < sum->scratch_count; i++) {
        const struct sample sample = sum->scratch[i];
        sums[sample.node] = jp_add_capped(sums[sample.node], sample.value);
        sum->scratch[strays] = sample;
        strays += sample.exit != 0;
    }
    const size_t bytes = strays * sizeof(struct sample);
    (void)query_limits_hold(sum->limits, bytes + sizeof(*record) + sizeof(*sum->entries));
    record->strays = malloc(bytes + 1);
    if (is_well(sum, record->strays != NULL) && record->strays) {
        memcpy(record->strays, sum->scratch, bytes);
        record->count = strays;
    }
}

static void add_all(struct sum *sum)
{
    for (size_t i = 0; i < sum->record_count && is_well(sum, true);) {
        connection_execute(sum->connection, "BEGIN");
        const size_t end = JP_MIN(i + RECORDS_PER_TRANSACTION, sum->record_count);
        for (; i < end && read_sketch(sum, i); i++)
            add_sketch(sum, &sum->records[i]);
        connection_execute(sum->connection, "COMMIT");
        if (i < end)
            add_record(sum, i++);
    }
}

static void move_sums_to_tree(struct sum *sum, struct outline *outline)
{
    for (uint32_t node = 0; node < outline->node_count && is_well(sum, true); node++) {
        if (outline->sums[node] > 0)
            jp_call_tree_add(sum->merge.tree, outline_place(outline, node), outline->sums[node]);
    }
}

/* Takes the sample's value off its node in the tree, and returns that. */
static uint32_t take_back(struct sum *sum, const struct outline *outline,
                          const struct sample *sample)
{
    const uint32_t node = sample->exit & STEPPED ? sample->node : outline->places[sample->node];
    jp_call_tree_node(sum->merge.tree, node)->self -= sample->value;
    return node;
}

/* A record that was removed since it was summed keeps its weight where that is. */
static void replace_sketch(struct sum *sum, size_t index)
{
    struct sketched *record = &sum->records[index];
    connection_execute(sum->connection, "BEGIN");
    if (read_sketch(sum, index)) {
        for (size_t i = 0; i < sum->scratch_count; i++) {
            if (sum->scratch[i].exit == 0)
                take_back(sum, record->outline, &sum->scratch[i]);
        }
        for (size_t i = 0; i < record->count; i++)
            take_back(sum, record->outline, &record->strays[i]);
        add_record(sum, index);
    }
    connection_execute(sum->connection, "COMMIT");
    record->count = 0;
}

static void copy_widths(const struct sum *sum, struct outline *outline)
{
    for (size_t node = 0; node < outline->node_count; node++) {
        const uint32_t place = outline->places[node];
        outline->widths[node] = node == 0 || place != 0 ? widths_of(&sum->widths, place) : NARROW;
    }
}

static void step(struct sum *sum, struct outline *outline, struct sample *stray)
{
    const uint32_t frame = outline_frame(outline, stray->exit / 2 - 1);
    stray->node = jp_call_tree_child(sum->merge.tree, take_back(sum, outline, stray), frame);
    stray->exit |= STEPPED;
    jp_call_tree_add(sum->merge.tree, stray->node, stray->value);
}

/* Leaves none of the record's strays on a node that is not narrow. */
static void push_strays(struct sum *sum, size_t index)
{
    const struct sketched *record = &sum->records[index];
    for (size_t i = 0; i < record->count; i++) {
        struct sample *stray = &record->strays[i];
        if (!(stray->exit & STEPPED)) {
            if (record->outline->widths[stray->node] == NARROW)
                continue;
            step(sum, record->outline, stray);
        }
        if (stray->exit & HAS_MORE && widths_of(&sum->widths, stray->node) != NARROW)
            replace_sketch(sum, index);
    }
}

static bool needs_round(struct sum *sum)
{
    const int result = widths_update(&sum->widths, sum->merge.tree, sum->merge.query);
    return is_well(sum, result >= 0) && result > 0;
}

static void refine(struct sum *sum)
{
    for (struct outline *outline = sum->outlines; outline; outline = outline->next)
        move_sums_to_tree(sum, outline);
    while (needs_round(sum)) {
        for (struct outline *outline = sum->outlines; outline; outline = outline->next)
            copy_widths(sum, outline);
        for (size_t i = 0; i < sum->record_count && is_well(sum, true); i++)
            push_strays(sum, i);
    }
}

static int sum_sketches(struct sum *sum)
{
    JP_AUTO_BUFFER struct jp_buffer list = {0};
    reader_list(sum->source, &sum->merge.query->selection, &list);
    sum->entries = (const struct reader_entry *)list.data;
    sum->record_count = list.size / sizeof(*sum->entries);
    sum->records = calloc(sum->record_count + 1, sizeof(*sum->records));
    if (is_well(sum, sum->records != NULL) && sum->records) {
        add_all(sum);
        refine(sum);
    }
    for (size_t i = 0; sum->records && i < sum->record_count; i++)
        free(sum->records[i].strays);
    free(sum->records);
    free(sum->scratch);
    free(sum->widths.of_node);
    outline_free(sum->outlines);
    sum->entries = NULL;
    return connection_finish(sum->connection, sum->merge.error);
}

static bool suits_sketches(const struct stack_query *query)
{
    /* Only its records tell whether an undeclared kind is a level. */
    const struct jp_kind *kind = jp_kind_find(query->selection.kind);
    return query->min_width_percent > 0 && kind && !kind->is_level && !query->by &&
           !query->sum_by && !query->by_kind && !query->lines && query->depth == 0;
}

int sketch_sum_stacks(struct source *source, const struct stack_query *query,
                      struct jp_call_tree *tree, struct jp_error *error)
{
    struct query_limits *limits = query->selection.limits;
    struct sum sum = {.source = source,
                      .connection = reader_connection(source),
                      .merge = {.query = query, .tree = tree, .error = error},
                      .limits = limits,
                      .tests_labels = stacks_tests_labels(query)};
    if (suits_sketches(query)) {
        const size_t skipped = limits->skipped;
        const int result = sum_sketches(&sum);
        if (result != 0 || sum.widths.total < INT64_MAX)
            return result;
        limits->skipped = skipped;
        for (uint32_t number = 0; number < tree->nodes.count; number++)
            jp_call_tree_node(tree, number)->self = 0;
    }
    return stacks_finish(&sum.merge, source->records(source, &query->selection, stacks_add_record,
                                                     &sum.merge, error));
}

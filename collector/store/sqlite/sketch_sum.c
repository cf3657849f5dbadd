/*
 * Each sample's weight first goes to the node where its stack leaves the outline. If that is not
 * its leaf, the sample is a stray. Rounds then push strays off every node that the graph will show:
 * one step by the frame that the sketch names, and after that by decoding the record. Once no shown
 * node has a stray, all that the graph shows is exact, by induction from the root. Paths wide
 * enough to be shown soon join the outline, so few records are decoded.
 */
#include "sketch_sum.h"

#include "connection.h"
#include "reader.h"
#include "select/query_limits.h"
#include "select/stacks.h"
#include "select/widths.h"
#include "sketch.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

/* One transaction for each record is slow, and one for all would keep the log from being reset. */
#define RECORDS_PER_TRANSACTION 256

struct varints {
    const uint8_t *at;
    const uint8_t *end;
    bool damaged; /* A number ended early or was too long, and read as 0. */
};

static uint64_t varints_next(struct varints *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; in->at < in->end && shift < 64; shift += 7) {
        const uint8_t byte = *in->at++;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    in->damaged = true;
    return 0;
}

struct sketch_rows {
    const uint8_t *bytes;
    size_t count;
    size_t row_size;
    uint64_t divisor;
    size_t offsets[SKETCH_FIELDS];
    uint64_t masks[SKETCH_FIELDS];
};

/* Borrows the bytes. False if they are damaged. */
static bool sketch_rows_open(const uint8_t *bytes, size_t size, struct sketch_rows *out)
{
    if (size < SKETCH_HEADER_BYTES + SKETCH_WORD_BYTES)
        return false;
    uint64_t divisor;
    memcpy(&divisor, bytes, sizeof(divisor));
    *out = (struct sketch_rows){.bytes = bytes + SKETCH_HEADER_BYTES, .divisor = le64toh(divisor)};
    for (size_t field = 0; field < SKETCH_FIELDS; field++) {
        const size_t width = bytes[SKETCH_WORD_BYTES + field];
        if (width > SKETCH_WORD_BYTES)
            return false;
        out->offsets[field] = out->row_size;
        out->masks[field] =
            width == SKETCH_WORD_BYTES ? UINT64_MAX : (UINT64_C(1) << (8 * width)) - 1;
        out->row_size += width;
    }
    const size_t body = size - SKETCH_HEADER_BYTES - SKETCH_WORD_BYTES;
    if (out->row_size == 0 || body % out->row_size != 0)
        return false;
    out->count = body / out->row_size;
    return true;
}

static uint64_t sketch_rows_field(const struct sketch_rows *rows, size_t index,
                                  enum sketch_field field)
{
    uint64_t word;
    memcpy(&word, rows->bytes + index * rows->row_size + rows->offsets[field], sizeof(word));
    return le64toh(word) & rows->masks[field];
}

/* A stored outline (see sketch.h), translated into one query's call tree as far as it is used. */
struct outline {
    int64_t id;
    struct outline *next;
    const struct stack_merge *merge;
    struct jp_buffer characters;
    struct jp_buffer texts;
    struct jp_buffer nodes;
    size_t text_count;
    size_t node_count; /* With the root. */
    uint32_t *places;  /* For each node, the tree's; 0 until it is known. */
    uint32_t *path;    /* Scratch space. */
    /*
     * The caller's, with zeros for each node. Unlike the tree they fit the processor's cache, so
     * what is done for each sample is done here.
     */
    uint64_t *sums;
    uint8_t *widths;
};

struct text {
    size_t start;
    uint32_t frame; /* The tree's, plus one; 0 until it is known. */
    enum {
        UNTESTED,
        SELECTED,
        EXCLUDED
    } label_set;
};

static struct text *text_at(const struct outline *outline, uint32_t number)
{
    return (struct text *)outline->texts.data + number;
}

static bool read_part(struct outline *outline, const struct jp_buffer *part)
{
    const uint8_t *bytes = (const uint8_t *)part->data;
    struct varints in = {bytes, bytes + part->size, false};
    for (uint64_t left = varints_next(&in); left > 0; left--, outline->text_count++) {
        const uint8_t *end = memchr(in.at, '\0', (size_t)(in.end - in.at));
        if (!end || end == in.at)
            return false;
        const struct text text = {.start = outline->characters.size};
        jp_buffer_append(&outline->texts, &text, sizeof(text));
        jp_buffer_append(&outline->characters, in.at, (size_t)(end + 1 - in.at));
        in.at = end + 1;
    }
    for (; in.at < in.end; outline->node_count++) {
        const uint64_t parent = varints_next(&in);
        const uint64_t text = varints_next(&in);
        if (parent >= outline->node_count || text >= outline->text_count)
            return false;
        const struct outline_node node = {(uint32_t)parent, (uint32_t)text};
        jp_buffer_append(&outline->nodes, &node, sizeof(node));
    }
    return !in.damaged;
}

static void read_parts(struct outline *outline, struct connection *connection)
{
    JP_AUTO_BUFFER struct jp_buffer part = {0};
    AUTO_RESET sqlite3_stmt *row = connection_query(
        connection, "SELECT body FROM outline_parts WHERE outline = ?1 ORDER BY id", "i",
        outline->id);
    while (connection_step(connection, row) && connection_unpack(connection, NULL, row, 0, &part)) {
        if (!read_part(outline, &part))
            connection_fail(connection, -EIO, "a stored outline is damaged");
    }
    outline->places = calloc(outline->node_count, sizeof(*outline->places));
    outline->path = calloc(outline->node_count, sizeof(*outline->path));
    outline->sums = calloc(outline->node_count, sizeof(*outline->sums));
    outline->widths = calloc(outline->node_count, sizeof(*outline->widths));
    if (!outline->sums || !outline->widths || !outline->places || !outline->path ||
        outline->characters.failed || outline->texts.failed || outline->nodes.failed)
        connection_fail(connection, -ENOMEM, "out of memory");
}

/* Frees those that follow it too. */
static void outline_free(struct outline *outline)
{
    while (outline) {
        struct outline *next = outline->next;
        jp_buffer_free(&outline->characters);
        jp_buffer_free(&outline->texts);
        jp_buffer_free(&outline->nodes);
        free(outline->sums);
        free(outline->widths);
        free(outline->path);
        free(outline->places);
        free(outline);
        outline = next;
    }
}

/* NULL after a failure, which sticks to the connection. */
static struct outline *outline_load(struct connection *connection, int64_t id,
                                    const struct stack_merge *merge)
{
    struct outline *outline = calloc(1, sizeof(*outline));
    if (!outline) {
        connection_fail(connection, -ENOMEM, "out of memory");
        return NULL;
    }
    *outline = (struct outline){.id = id, .merge = merge, .node_count = 1};
    read_parts(outline, connection);
    if (connection->result == 0)
        return outline;
    outline_free(outline);
    return NULL;
}

static size_t outline_bytes(const struct outline *outline)
{
    return outline->characters.size + outline->texts.size + outline->nodes.size +
           outline->node_count *
               (sizeof(*outline->places) + sizeof(*outline->sums) + sizeof(*outline->widths));
}

static uint32_t outline_frame(struct outline *outline, uint32_t text)
{
    struct text *entry = text_at(outline, text);
    if (entry->frame == 0) {
        const char *typed = outline->characters.data + entry->start;
        entry->frame =
            jp_call_tree_frame(outline->merge->tree, typed + 1, (enum jp_frame_type)typed[0]) + 1;
    }
    return entry->frame - 1;
}

/* Each takes a number below its count. When memory runs out, the tree has failed. */
static uint32_t outline_place(struct outline *outline, uint32_t node)
{
    const struct outline_node *nodes = (const struct outline_node *)outline->nodes.data;
    size_t length = 0;
    for (; node != 0 && outline->places[node] == 0; node = nodes[node - 1].parent)
        outline->path[length++] = node;
    uint32_t place = outline->places[node];
    while (length > 0) {
        node = outline->path[--length];
        place = jp_call_tree_child(outline->merge->tree, place,
                                   outline_frame(outline, nodes[node - 1].text));
        outline->places[node] = place;
    }
    return place;
}

/* Whether the query takes the samples with this label set. A failure sticks to the connection. */
static bool outline_has_label_set(struct outline *outline, struct connection *connection,
                                  uint32_t text)
{
    struct text *entry = text_at(outline, text);
    if (entry->label_set == UNTESTED) {
        JP_AUTO_BUFFER struct jp_buffer pairs = {0};
        json_auto_t *set = json_loads(outline->characters.data + entry->start, 0, NULL);
        if (!jp_is_label_set(set))
            connection_fail(connection, -EIO, "a stored outline is damaged");
        else
            entry->label_set =
                stacks_has_label_set(outline->merge->query, jp_labels_from_json(set, &pairs))
                    ? SELECTED
                    : EXCLUDED;
    }
    return entry->label_set == SELECTED;
}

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

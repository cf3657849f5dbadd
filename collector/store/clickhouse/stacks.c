/*
 * ClickHouse selects the samples and sums them by stack id. Each distinct stack then comes once,
 * as its frames' ids, and each frame's name comes once.
 */
#include "dictionary.h"
#include "jvmpulse/call_tree.h"
#include "query/budget.h"
#include "query/stacks.h"
#include "reader.h"
#include "schema.h"

#include <inttypes.h>
#include <string.h>

#define ID_BYTES sizeof(uint64_t)
#define UNSET UINT32_MAX

struct frame {
    uint64_t id;
    uint32_t content; /* A number in `contents`, plus 1. */
    uint32_t in_tree;
};

struct summing {
    const struct clickhouse_reader *reader;
    const struct stack_query *query;
    struct jp_call_tree *tree;

    /*
     * What the first statement saw. Later ones keep to it: a record that arrived since may need
     * dictionary entries that they have not read.
     */
    struct jp_buffer writers;
    struct jp_buffer arrivals;
    struct jp_buffer scopes;
    int64_t first_hour;
    int64_t last_hour;
    bool has_undecoded;

    struct jp_intern frames;
    struct jp_intern contents;

    /* Stacks come nearly sorted, so most of each is the same as in the one before. */
    uint32_t base;
    struct jp_buffer path;
    struct jp_buffer nodes;
};

static struct select start_select(const struct summing *summing)
{
    return (struct select){.reader = summing->reader, .selection = &summing->query->selection};
}

/* Each window of `live` describes the same objects again, so only a process's latest counts. */
static void put_profiles(struct select *select)
{
    const char *kind = select->selection->kind;
    select_put(select, "type = 'Profile' AND ");
    select_put_records(select);
    if (kind && strcmp(kind, "live") != 0)
        return;
    jp_buffer_printf(&select->sql,
                     " AND (kind != 'live' OR encoding > %d OR (process, seq) IN (SELECT process,"
                     " max(seq) FROM records WHERE kind = 'live' AND encoding <= %d AND ",
                     JP_PROFILE_ENCODING, JP_PROFILE_ENCODING);
    select_put_records(select);
    select_put(select, " GROUP BY process))");
}

static void list_number(struct jp_buffer *list, uint64_t number)
{
    jp_buffer_printf(list, "%s%" PRIu64, list->size > 0 ? "," : "", number);
}

static void list_array(struct jp_buffer *list, struct wire_row *row)
{
    list->size = 0;
    for (uint64_t count = wire_count(row); count > 0 && !row->cut; count--)
        list_number(list, wire_number(row));
}

static int note_extent(void *context, struct wire_row *row, struct jp_error *error)
{
    struct summing *summing = context;
    list_array(&summing->writers, row);
    list_array(&summing->arrivals, row);
    list_array(&summing->scopes, row);
    summing->first_hour = (int64_t)wire_number(row) / SCHEMA_HOUR_MILLIS;
    summing->last_hour = (int64_t)wire_number(row) / SCHEMA_HOUR_MILLIS;
    summing->has_undecoded = wire_number(row) > 0;
    const bool failed =
        summing->writers.failed || summing->arrivals.failed || summing->scopes.failed;
    return failed ? fail_for_memory(error) : 0;
}

static int find_extent(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = start_select(summing);
    select_put_with(&select);
    select_put(&select, "SELECT maxMap([writer], [arrival]), groupUniqArray(scope),"
                        " min(age_millis), max(age_millis), countIf(empty(outline))"
                        " FROM records WHERE ");
    put_profiles(&select);
    return select_run(&select, note_extent, summing, error);
}

static void put_dictionary(struct select *select, const struct summing *summing, bool frames)
{
    jp_buffer_printf(&select->sql,
                     "id, content FROM dictionary WHERE scope IN (%s) AND hour BETWEEN %" PRId64
                     " AND %" PRId64 " AND is_frame = %d",
                     summing->scopes.data, summing->first_hour, summing->last_hour, frames);
}

static int note_frame(void *context, struct wire_row *row, struct jp_error *error)
{
    struct summing *summing = context;
    const uint64_t id = wire_number(row);
    const struct wire_text content = wire_text(row);
    if (row->cut || content.size == 0)
        return 0;
    const uint32_t number = jp_intern(&summing->frames, &id, sizeof(id));
    const uint32_t text = jp_intern(&summing->contents, content.data, content.size);
    if (summing->frames.failed || summing->contents.failed)
        return fail_for_memory(error);
    *(struct frame *)jp_intern_entry(&summing->frames, number) = (struct frame){id, text + 1, UNSET};
    return budget_hold(summing->query->selection.budget, content.size + 2 * sizeof(struct frame));
}

static int load_frames(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = start_select(summing);
    select_put(&select, "SELECT DISTINCT ");
    put_dictionary(&select, summing, true);
    return select_run(&select, note_frame, summing, error);
}

static int fail_for_gap(struct jp_error *error)
{
    return jp_fail(error, -EIO,
                   "the table 'dictionary' lacks a stack of the selected profiles; if a replica "
                   "is behind, try again");
}

static int find_frame(struct summing *summing, const char *bytes, uint32_t *out,
                      struct jp_error *error)
{
    const uint64_t id = wire_number(&(struct wire_row){bytes, bytes + ID_BYTES, false});
    const uint32_t number = jp_intern(&summing->frames, &id, sizeof(id));
    if (summing->frames.failed)
        return fail_for_memory(error);
    struct frame *frame = jp_intern_entry(&summing->frames, number);
    if (frame->content == 0)
        return fail_for_gap(error);
    if (frame->in_tree == UNSET) {
        const char *content = jp_intern_entry(&summing->contents, frame->content - 1);
        frame->in_tree = jp_call_tree_frame(summing->tree, content + 1, (enum jp_frame_type)*content);
    }
    *out = frame->in_tree;
    return 0;
}

/* Moves `node` from the stack's base to its leaf. */
static int follow_path(struct summing *summing, struct wire_text path, uint32_t *node,
                       struct jp_error *error)
{
    const size_t depth = path.size / ID_BYTES;
    const size_t most = *node == summing->base ? JP_MIN(depth, summing->path.size / ID_BYTES) : 0;
    size_t shared = 0;
    while (shared < most && memcmp(path.data + shared * ID_BYTES,
                                   summing->path.data + shared * ID_BYTES, ID_BYTES) == 0)
        shared++;
    summing->base = *node;
    summing->path.size = 0;
    jp_buffer_append(&summing->path, path.data, path.size);
    summing->nodes.size = shared * sizeof(*node);
    if (shared > 0)
        *node = ((const uint32_t *)summing->nodes.data)[shared - 1];
    for (size_t at = shared; at < depth; at++) {
        uint32_t frame = 0;
        const int result = find_frame(summing, path.data + at * ID_BYTES, &frame, error);
        if (result != 0)
            return result;
        *node = jp_call_tree_child(summing->tree, *node, frame);
        jp_buffer_append(&summing->nodes, node, sizeof(*node));
    }
    return summing->path.failed || summing->nodes.failed ? fail_for_memory(error) : 0;
}

static uint32_t add_marker(struct jp_call_tree *tree, uint32_t parent, const char *name)
{
    return jp_call_tree_child(tree, parent, jp_call_tree_frame(tree, name, JP_FRAME_MARKER));
}

static int add_sum(void *context, struct wire_row *row, struct jp_error *error)
{
    struct summing *summing = context;
    const struct wire_text roots = wire_text(row);
    const uint64_t value = wire_number(row);
    const uint64_t stack = wire_number(row);
    const struct wire_text path = wire_text(row);
    if (row->cut)
        return 0;
    uint32_t node = JP_CALL_ROOT;
    const char *end = roots.data + roots.size;
    for (const char *name = roots.data; name < end && end[-1] == '\0'; name += strlen(name) + 1)
        node = add_marker(summing->tree, node, name);
    int result = 0;
    if (stack != DICTIONARY_NO_STACK)
        result = path.size > 0 ? follow_path(summing, path, &node, error) : fail_for_gap(error);
    else if (!summing->query->sum_by)
        node = add_marker(summing->tree, node, "[no_stack]");
    if (result != 0)
        return result;
    if (jp_call_tree_failed(summing->tree))
        return fail_for_memory(error);
    jp_call_tree_add(summing->tree, node, value);
    return budget_check_tree(summing->query->selection.budget, summing->tree);
}

/* The names of the frames above a sample's stack, as query/stacks.c gives them; a NUL ends each. */
static void put_roots(struct select *select, const struct stack_query *query)
{
    select_put(select, "concat('', ''");
    if (query->by_kind)
        select_put(select, ", '[', multiIf(kind = 'wall', if(label_set['state'] = 'RUNNABLE',"
                           " 'wall/on_cpu', 'wall/off_cpu'), length(kind) < 62, kind, 'other'),"
                           " ']\\0'");
    for (const char *const *key = query->sum_by; key && *key; key++) {
        select_put(select, ", ");
        select_put_value(select, *key);
        select_put(select, ", '\\0'");
    }
    if (query->by) {
        select_put(select, ", '[', ");
        select_put_text(select, query->by);
        select_put(select, ", '=', ");
        select_put_value(select, query->by);
        select_put(select, ", ']\\0'");
    }
    select_put(select, ")");
}

/* A subquery with a row for each selected label set: `roots`, and the arrays `ids` and `amounts`. */
static void put_label_sets(struct select *select, const struct summing *summing)
{
    static const char *const states[] = {
        [STATES_ALL] = "1",
        [STATES_ON_CPU] = "label_set['state'] = 'RUNNABLE'",
        [STATES_OFF_CPU] = "label_set['state'] != 'RUNNABLE'",
        [STATES_BUSY] = "label_set['state'] IN ('RUNNABLE', 'BLOCKED')",
    };
    const struct stack_query *query = summing->query;
    select_put(select, "(");
    select_put_with(select);
    select_put(select, "SELECT ");
    put_roots(select, query);
    jp_buffer_printf(&select->sql,
                     " AS roots, ids, amounts FROM records FINAL ARRAY JOIN label_sets AS"
                     " label_set, stacks AS ids, %s AS amounts PREWHERE arrival <= transform(writer,"
                     " [%s]::Array(UInt64), [%s]::Array(UInt64), toUInt64(0)) AND ",
                     query->use_samples ? "counts" : "weights", summing->writers.data,
                     summing->arrivals.data);
    put_profiles(select);
    jp_buffer_printf(&select->sql, " WHERE %s", states[query->states]);
    select_put_filters(select, true);
    select_put(select, ")");
}

#define CAPPED_SUM "toUInt64(least(sum(toUInt128(amount)), 9223372036854775807))"

static int sum_labels(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = start_select(summing);
    select_put(&select, "SELECT roots, " CAPPED_SUM ", toUInt64(0), '' FROM ");
    put_label_sets(&select, summing);
    select_put(&select, " ARRAY JOIN amounts AS amount GROUP BY roots");
    return select_run(&select, add_sum, summing, error);
}

static int sum_stacks(struct summing *summing, struct jp_error *error)
{
    const struct stack_query *query = summing->query;
    const bool has_roots = query->by || query->by_kind;
    AUTO_SELECT struct select select = start_select(summing);
    jp_buffer_printf(&select.sql, "SELECT %s, total, stack, ", has_roots ? "roots" : "''");
    if (query->depth > 0)
        jp_buffer_printf(&select.sql, "right(content, %" PRIu64 ")",
                         (uint64_t)query->depth * ID_BYTES);
    else
        select_put(&select, "content");
    select_put(&select, " FROM (SELECT ");
    put_dictionary(&select, summing, false);
    /* Each sum comes once, however often the dictionary holds its stack, or if it lacks it. */
    jp_buffer_printf(&select.sql,
                     ") AS spelled RIGHT ANY JOIN (SELECT %sstack, " CAPPED_SUM " AS total FROM ",
                     has_roots ? "roots, " : "");
    put_label_sets(&select, summing);
    jp_buffer_printf(&select.sql,
                     " ARRAY JOIN ids AS stack, amounts AS amount GROUP BY %sstack) AS sums"
                     " ON spelled.id = sums.stack SETTINGS join_algorithm = 'hash',"
                     " any_join_distinct_right_table_keys = 0, query_plan_join_swap_table = 'false'",
                     has_roots ? "roots, " : "");
    return select_run(&select, add_sum, summing, error);
}

static int decode_records(const struct summing *summing, bool all, struct jp_error *error)
{
    AUTO_SELECT struct select select = start_select(summing);
    select_put_with(&select);
    select_put(&select, "SELECT body, first_known FROM records FINAL PREWHERE ");
    put_profiles(&select);
    select_put(&select, all ? "" : " AND empty(outline)");
    struct stack_merge merge = {.query = summing->query, .tree = summing->tree, .error = error};
    return stacks_finish(&merge,
                         clickhouse_read_records(&select, stacks_add_record, &merge, error));
}

static int read_stacks(struct summing *summing, struct jp_error *error)
{
    /* Stack ids leave lines out, which would make far more of them distinct. */
    if (summing->query->lines && !summing->query->sum_by)
        return decode_records(summing, true, error);
    int result = find_extent(summing, error);
    if (result != 0 || summing->writers.size == 0)
        return result;
    if (summing->has_undecoded)
        result = decode_records(summing, false, error);
    if (result != 0)
        return result;
    if (summing->query->sum_by)
        return sum_labels(summing, error);
    result = load_frames(summing, error);
    return result == 0 ? sum_stacks(summing, error) : result;
}

int clickhouse_read_stacks(struct source *source, const struct stack_query *query,
                           struct jp_call_tree *tree, struct jp_error *error)
{
    struct summing summing = {
        .reader = (struct clickhouse_reader *)source,
        .query = query,
        .tree = tree,
        .frames = {.key_size = ID_BYTES, .entry_size = sizeof(struct frame)},
    };
    const int result = read_stacks(&summing, error);
    jp_buffer_free(&summing.writers);
    jp_buffer_free(&summing.arrivals);
    jp_buffer_free(&summing.scopes);
    jp_intern_free(&summing.frames);
    jp_intern_free(&summing.contents);
    jp_buffer_free(&summing.path);
    jp_buffer_free(&summing.nodes);
    return result;
}

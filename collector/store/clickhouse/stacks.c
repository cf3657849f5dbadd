/*
 * ClickHouse selects the samples and sums them by stack id. Each distinct stack then comes once,
 * as its frames' ids, and each frame's name comes once.
 */
#include "frames.h"
#include "reader.h"
#include "schema.h"
#include "select/query_limits.h"
#include "stem_sum.h"

#include <string.h>

/* Each is slower than the one before, and answers where that cannot. */
enum method {
    STEMS,
    SUMMED,
    DECODED
};

static void list_array(struct jp_buffer *list, struct wire_row *row)
{
    list->size = 0;
    for (uint64_t count = wire_count(row); count > 0 && !row->cut; count--)
        summing_list(list, wire_number(row));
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
    summing->may_overflow = wire_number(row) == INT64_MAX;
    const bool failed =
        summing->writers.failed || summing->arrivals.failed || summing->scopes.failed;
    return failed ? fail_for_memory(error) : 0;
}

static int find_extent(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put_with(&select);
    select_put(&select, "SELECT maxMap([writer], [arrival]), groupUniqArray(scope),"
                        " min(age_millis), max(age_millis), countIf(empty(outline)), " CAPPED_SUM(
                            "magnitude") " FROM records WHERE ");
    summing_put_seen(&select, summing);
    return select_run(&select, note_extent, summing, error);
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
        struct wire_row id = {path.data + at * ID_BYTES, path.data + path.size, false};
        const int result = frames_find(summing, wire_number(&id), &frame, error);
        if (result != 0)
            return result;
        *node = jp_call_tree_child(summing->tree, *node, frame);
        jp_buffer_append(&summing->nodes, node, sizeof(*node));
    }
    return summing->path.failed || summing->nodes.failed ? fail_for_memory(error) : 0;
}

static int add_sum(void *context, struct wire_row *row, struct jp_error *error)
{
    struct summing *summing = context;
    const struct wire_text roots = wire_text(row);
    const uint64_t value = wire_number(row);
    const bool has_stack = wire_number(row) != 0;
    const struct wire_text path = wire_text(row);
    if (row->cut)
        return 0;
    uint32_t node = frames_add_roots(summing->tree, roots);
    int result = 0;
    if (has_stack)
        result = path.size > 0 ? follow_path(summing, path, &node, error) : SUMMING_GAP;
    else if (!summing->query->sum_by)
        node = frames_add_marker(summing->tree, node, JP_NO_STACK_FRAME);
    if (result != 0)
        return result;
    if (jp_call_tree_failed(summing->tree))
        return fail_for_memory(error);
    jp_call_tree_add(summing->tree, node, value);
    return query_limits_check_tree(summing->query->selection.limits, summing->tree);
}

static int sum_labels(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select, "SELECT roots, " CAPPED_SUM("amount") ", toUInt64(0), '' FROM ");
    summing_put_label_sets(&select, summing, "stacks");
    select_put(&select, " ARRAY JOIN amounts AS amount GROUP BY roots");
    return select_run(&select, add_sum, summing, error);
}

static int sum_stacks(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select, "SELECT roots, total, toUInt64(stack != 0), path FROM ");
    summing_put_stacks(&select, summing);
    return select_run(&select, add_sum, summing, error);
}

static int read_stacks(struct summing *summing, enum method method, struct jp_error *error)
{
    if (method == DECODED)
        return summing_decode(summing, error);
    int result = find_extent(summing, error);
    if (result != 0 || summing->writers.size == 0)
        return result;
    if (summing->has_undecoded) {
        summing->only_without_outline = true;
        result = summing_decode(summing, error);
        summing->only_without_outline = false;
    }
    if (result != 0)
        return result;
    if (summing->query->sum_by)
        return sum_labels(summing, error);
    result = frames_load(summing, error);
    if (result != 0)
        return result;
    return method == STEMS ? stem_sum_stacks(summing, error) : sum_stacks(summing, error);
}

static int attempt(struct source *source, const struct stack_query *query, enum method method,
                   struct jp_call_tree *tree, struct jp_error *error)
{
    struct summing summing = {
        .reader = (struct clickhouse_reader *)source,
        .query = query,
        .tree = tree,
        .frames = {.key_size = ID_BYTES, .entry_size = sizeof(struct frame)},
    };
    const int result = read_stacks(&summing, method, error);
    jp_buffer_free(&summing.writers);
    jp_buffer_free(&summing.arrivals);
    jp_buffer_free(&summing.scopes);
    jp_intern_free(&summing.frames);
    jp_intern_free(&summing.contents);
    jp_buffer_free(&summing.path);
    jp_buffer_free(&summing.nodes);
    return result;
}

int clickhouse_read_stacks(struct source *source, const struct stack_query *query,
                           struct jp_call_tree *tree, struct jp_error *error)
{
    const bool suits_stems = query->min_width_percent > 0 && !query->by_kind && query->depth == 0;
    enum method method = suits_stems ? STEMS : SUMMED;
    /* Stack ids leave lines out, which would make far more of them distinct. */
    if (query->lines && !query->sum_by)
        method = DECODED;
    const size_t skipped = query->selection.limits->skipped;
    for (;;) {
        const int result = attempt(source, query, method, tree, error);
        if (method == DECODED || (result != SUMMING_GAP && result != SUMMING_NEEDS_STACKS))
            return result;
        method = method == STEMS && result == SUMMING_NEEDS_STACKS ? SUMMED : DECODED;
        query->selection.limits->skipped = skipped;
        jp_call_tree_free(tree);
        if (jp_call_tree_init(tree) != 0)
            return fail_for_memory(error);
    }
}

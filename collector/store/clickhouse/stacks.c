/*
 * ClickHouse selects the samples and sums them by stack id. Each distinct stack then comes once,
 * as its frames' ids, and each frame's name comes once.
 */
#include "query/stacks.h"
#include "jvmpulse/call_tree.h"
#include "prune.h"
#include "query/budget.h"
#include "reader.h"
#include "schema.h"

#include <inttypes.h>
#include <string.h>

#define UNSET UINT32_MAX
/* The dictionary lacks an entry, as on a replica that is behind. */
#define GAP (-ENODATA)

/* Each is slower than the one before, and answers where that cannot. */
enum method {
    PRUNED,
    SUMMED,
    DECODED
};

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
    AUTO_SELECT struct select select = summing_select(summing);
    select_put_with(&select);
    select_put(&select, "SELECT maxMap([writer], [arrival]), groupUniqArray(scope),"
                        " min(age_millis), max(age_millis), countIf(empty(outline))"
                        " FROM records WHERE ");
    summing_put_profiles(&select);
    return select_run(&select, note_extent, summing, error);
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
    *(struct frame *)jp_intern_entry(&summing->frames, number) =
        (struct frame){id, text + 1, UNSET};
    return budget_hold(summing->query->selection.budget, content.size + 2 * sizeof(struct frame));
}

static int load_frames(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select, "SELECT DISTINCT id, content FROM ");
    summing_put_dictionary(&select, summing, true);
    return select_run(&select, note_frame, summing, error);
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
        return GAP;
    if (frame->in_tree == UNSET) {
        const char *content = jp_intern_entry(&summing->contents, frame->content - 1);
        frame->in_tree =
            jp_call_tree_frame(summing->tree, content + 1, (enum jp_frame_type) * content);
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
    const bool has_stack = wire_number(row) != 0;
    const bool is_cut = wire_number(row) != 0;
    const struct wire_text path = wire_text(row);
    if (row->cut)
        return 0;
    uint32_t node = JP_CALL_ROOT;
    const char *end = roots.data + roots.size;
    for (const char *name = roots.data; name < end && end[-1] == '\0'; name += strlen(name) + 1)
        node = add_marker(summing->tree, node, name);
    int result = 0;
    if (has_stack)
        result = path.size > 0 ? follow_path(summing, path, &node, error) : GAP;
    else if (!summing->query->sum_by)
        node = add_marker(summing->tree, node, "[no_stack]");
    if (result != 0)
        return result;
    if (is_cut)
        jp_buffer_append(&summing->cut_nodes, &node, sizeof(node));
    if (jp_call_tree_failed(summing->tree) || summing->cut_nodes.failed)
        return fail_for_memory(error);
    jp_call_tree_add(summing->tree, node, value);
    return budget_check_tree(summing->query->selection.budget, summing->tree);
}

static int sum_labels(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select,
               "SELECT roots, " CAPPED_SUM("amount") ", toUInt64(0), toUInt64(0), '' FROM ");
    summing_put_label_sets(&select, summing);
    select_put(&select, " ARRAY JOIN amounts AS amount GROUP BY roots");
    return select_run(&select, add_sum, summing, error);
}

static int sum_stacks(struct summing *summing, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select, "SELECT roots, total, toUInt64(stack != 0), toUInt64(0), path FROM ");
    summing_put_stacks(&select, summing, 1);
    return select_run(&select, add_sum, summing, error);
}

/* Returns -EAGAIN if a stack was cut where it would be shown. */
static int sum_pruned_stacks(struct summing *summing, struct jp_error *error)
{
    uint64_t least = 0;
    int result = prune_find_least(summing, &least, error);
    if (result != 0)
        return result;
    AUTO_SELECT struct select select = summing_select(summing);
    prune_put_statement(&select, summing, least);
    result = select_run(&select, add_sum, summing, error);
    return result == 0 ? prune_check(summing, least, error) : result;
}

static int decode_records(const struct summing *summing, bool all, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put_with(&select);
    select_put(&select, "SELECT body, first_known FROM records FINAL PREWHERE ");
    summing_put_profiles(&select);
    select_put(&select, all ? "" : " AND empty(outline)");
    struct stack_merge merge = {.query = summing->query, .tree = summing->tree, .error = error};
    return stacks_finish(&merge,
                         clickhouse_read_records(&select, stacks_add_record, &merge, error));
}

static int read_stacks(struct summing *summing, enum method method, struct jp_error *error)
{
    if (method == DECODED)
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
    if (result != 0)
        return result;
    return method == PRUNED ? sum_pruned_stacks(summing, error) : sum_stacks(summing, error);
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
    jp_buffer_free(&summing.cut_nodes);
    return result;
}

int clickhouse_read_stacks(struct source *source, const struct stack_query *query,
                           struct jp_call_tree *tree, struct jp_error *error)
{
    enum method method = query->min_width_percent > 0 && !query->by_kind ? PRUNED : SUMMED;
    /* Stack ids leave lines out, which would make far more of them distinct. */
    if (query->lines && !query->sum_by)
        method = DECODED;
    const size_t skipped = query->selection.budget->skipped;
    for (;;) {
        const int result = attempt(source, query, method, tree, error);
        if (method == DECODED || (result != GAP && result != -EAGAIN))
            return result;
        method = method == PRUNED && result == -EAGAIN ? SUMMED : DECODED;
        query->selection.budget->skipped = skipped;
        jp_call_tree_free(tree);
        if (jp_call_tree_init(tree) != 0)
            return fail_for_memory(error);
    }
}

/*
 * ClickHouse sums the samples by stem, and each sum goes to its stem's node. That is exact for all
 * that the graph shows, unless a stack goes on from a node that is shown. The records that have
 * such a stem are then taken out again, and decoded. They are few, since a path that is wide enough
 * to be shown soon ceases to be cut.
 */
#include "stem_sum.h"

#include "frames.h"
#include "select/query_limits.h"
#include "select/widths.h"
#include "stems.h"

#include <stddef.h>

/* A statement may have 256 KiB. */
#define LIST_BYTES ((size_t)128 << 10)
#define KEY_BYTES ((size_t)4 << 10)
#define KEY_OVERHEAD_BYTES 24

struct branch {
    uint64_t id;
    uint64_t parent;
    uint64_t frame;
    /* The node that `roots` named when the branch was last used, and its own node under that. */
    uint32_t base;
    uint32_t node;
};

/* A stem from which stacks go on. */
struct stub {
    uint64_t id;
    uint32_t node;
    uint64_t value; /* Of its samples in the records that have not been decoded. */
};

#define STUB_KEY_BYTES (offsetof(struct stub, node) + sizeof(uint32_t))

struct stem_sum {
    struct summing *summing;
    struct jp_intern branches;
    struct jp_intern stubs;
    struct jp_buffer climbed; /* Scratch space, for the numbers of branches. */
    struct jp_intern records; /* The keys, as SQL, of those that are or will be decoded. */
    struct widths widths;
    bool takes_back;
};

static int note_branch(void *context, struct wire_row *row, struct jp_error *error)
{
    struct stem_sum *sum = context;
    const uint64_t id = wire_number(row);
    const struct wire_text content = wire_text(row);
    if (row->cut)
        return 0;
    const uint32_t count = sum->branches.count;
    const uint32_t number = jp_intern(&sum->branches, &id, sizeof(id));
    if (sum->branches.failed)
        return fail_for_memory(error);
    struct branch *branch = jp_intern_entry(&sum->branches, number);
    struct wire_row ids = {content.data, content.data + content.size, false};
    branch->parent = wire_number(&ids);
    branch->frame = wire_number(&ids);
    const size_t bytes = sizeof(*branch) + sizeof(struct stub);
    return number < count ? 0 : query_limits_hold(sum->summing->query->selection.limits, bytes);
}

static int load_branches(struct stem_sum *sum, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(sum->summing);
    select_put(&select, "SELECT id, content FROM ");
    summing_put_dictionary(&select, sum->summing, DICTIONARY_BRANCH);
    return select_run(&select, note_branch, sum, error);
}

/* Lists the branches from a path up to the nearest that has a node, and gives that node. */
static int climb(struct stem_sum *sum, uint64_t id, uint32_t base, uint32_t *node)
{
    *node = base;
    sum->climbed.size = 0;
    for (uint32_t steps = 0; id != DICTIONARY_NO_STACK; steps++) {
        uint32_t number;
        if (steps == sum->branches.count ||
            !jp_intern_find(&sum->branches, &id, sizeof(id), &number))
            return SUMMING_GAP;
        const struct branch *branch = jp_intern_entry(&sum->branches, number);
        if (branch->node != 0 && branch->base == base) {
            *node = branch->node;
            break;
        }
        jp_buffer_append(&sum->climbed, &number, sizeof(number));
        id = branch->parent;
    }
    return 0;
}

static int find_node(struct stem_sum *sum, uint64_t stem, uint32_t base, uint32_t *node,
                     struct jp_error *error)
{
    struct jp_call_tree *tree = sum->summing->tree;
    if (stem == DICTIONARY_NO_STACK) {
        *node = frames_add_marker(tree, base, JP_NO_STACK_FRAME);
        return 0;
    }
    int result = climb(sum, stem & ~STEM_GOES_ON, base, node);
    const uint32_t *numbers = (const uint32_t *)sum->climbed.data;
    for (size_t i = sum->climbed.size / sizeof(*numbers); result == 0 && i-- > 0;) {
        struct branch *branch = jp_intern_entry(&sum->branches, numbers[i]);
        uint32_t frame = 0;
        result = frames_find(sum->summing, branch->frame, &frame, error);
        branch->base = base;
        branch->node = *node = jp_call_tree_child(tree, *node, frame);
    }
    return result;
}

static void count_stub(struct stem_sum *sum, uint64_t stem, uint32_t node, uint64_t value)
{
    const struct stub key = {.id = stem, .node = node};
    const uint32_t number = jp_intern(&sum->stubs, &key, STUB_KEY_BYTES);
    if (!sum->stubs.failed)
        ((struct stub *)jp_intern_entry(&sum->stubs, number))->value +=
            sum->takes_back ? -value : value;
}

static int note_stem(void *context, struct wire_row *row, struct jp_error *error)
{
    struct stem_sum *sum = context;
    struct jp_call_tree *tree = sum->summing->tree;
    const struct wire_text roots = wire_text(row);
    const uint64_t stem = wire_number(row);
    const uint64_t value = wire_number(row);
    if (row->cut)
        return 0;
    const uint32_t base = frames_add_roots(tree, roots);
    uint32_t node = 0;
    const int result = find_node(sum, stem, base, &node, error);
    if (result != 0)
        return result;
    if (stem & STEM_GOES_ON)
        count_stub(sum, stem, node, value);
    if (sum->stubs.failed || sum->climbed.failed || jp_call_tree_failed(tree))
        return fail_for_memory(error);
    if (!sum->takes_back)
        jp_call_tree_add(tree, node, value);
    else if (value <= jp_call_tree_node(tree, node)->self)
        jp_call_tree_node(tree, node)->self -= value;
    else
        return SUMMING_NEEDS_STACKS;
    return query_limits_check_tree(sum->summing->query->selection.limits, tree);
}

static int sum_stems(struct stem_sum *sum, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(sum->summing);
    const bool has_roots = sum->summing->query->by;
    jp_buffer_printf(&select.sql, "SELECT %s, stem, sum(amount) FROM ", has_roots ? "roots" : "''");
    summing_put_label_sets(&select, sum->summing, "stems");
    jp_buffer_printf(&select.sql, " ARRAY JOIN ids AS stem, amounts AS amount GROUP BY %s",
                     has_roots ? "roots, stem ORDER BY roots" : "stem");
    /* Splitting the hash table pays only with far more keys than there are stems. */
    select_put(&select, " SETTINGS group_by_two_level_threshold = 1000000");
    return select_run(&select, note_stem, sum, error);
}

static int note_record(void *context, struct wire_row *row, struct jp_error *error)
{
    struct stem_sum *sum = context;
    const struct wire_text key = wire_text(row);
    if (row->cut)
        return 0;
    if (key.size > KEY_BYTES)
        return SUMMING_NEEDS_STACKS;
    const uint32_t count = sum->records.count;
    jp_intern(&sum->records, key.data, key.size);
    if (sum->records.failed)
        return fail_for_memory(error);
    const size_t bytes = sum->records.count > count ? key.size + KEY_OVERHEAD_BYTES : 0;
    return query_limits_hold(sum->summing->query->selection.limits, bytes);
}

static bool hides_weight(const struct stem_sum *sum, const struct stub *stub)
{
    return stub->value > 0 && widths_of(&sum->widths, stub->node) != NARROW;
}

/* Looks for the stems that hide weight, from `*next` on, as many as fit in one statement. */
static int find_records(struct stem_sum *sum, uint32_t *next, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer stems = {0};
    for (; *next < sum->stubs.count && stems.size < LIST_BYTES; ++*next) {
        const struct stub *stub = jp_intern_entry(&sum->stubs, *next);
        if (hides_weight(sum, stub))
            summing_list(&stems, stub->id);
    }
    if (stems.failed || stems.size == 0)
        return stems.failed ? fail_for_memory(error) : 0;
    AUTO_SELECT struct select select = summing_select(sum->summing);
    select_put_with(&select);
    select_put(&select, "SELECT concat('(unhex(''', hex(process), '''), ', toString(seq), ')')"
                        " FROM records PREWHERE ");
    summing_put_seen(&select, sum->summing);
    jp_buffer_printf(&select.sql, " WHERE arrayExists(stem -> stem IN (%s), arrayFlatten(stems))",
                     stems.data);
    return select_run(&select, note_record, sum, error);
}

/* Puts whole stacks in the place of stems, for as many records from `*next` on as fit. */
static int replace_records(struct stem_sum *sum, uint32_t *next, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer condition = {0};
    for (; *next < sum->records.count && condition.size < LIST_BYTES; ++*next) {
        jp_buffer_puts(&condition, condition.size == 0 ? "(process, seq) IN [" : ",");
        jp_buffer_puts(&condition, jp_intern_entry(&sum->records, *next));
    }
    jp_buffer_puts(&condition, "]");
    if (condition.failed)
        return fail_for_memory(error);
    sum->takes_back = true;
    sum->summing->only = condition.data;
    int result = sum_stems(sum, error);
    if (result == 0)
        result = summing_decode(sum->summing, error);
    sum->summing->only = NULL;
    return result;
}

static int take_round(struct stem_sum *sum, struct jp_error *error)
{
    uint32_t first_new = sum->records.count;
    int result = 0;
    for (uint32_t next = 0; result == 0 && next < sum->stubs.count;)
        result = find_records(sum, &next, error);
    while (result == 0 && first_new < sum->records.count)
        result = replace_records(sum, &first_new, error);
    /* Some record has been removed or superseded between the statements. */
    for (uint32_t i = 0; result == 0 && i < sum->stubs.count; i++)
        result = hides_weight(sum, jp_intern_entry(&sum->stubs, i)) ? SUMMING_NEEDS_STACKS : 0;
    return result;
}

static int refine(struct stem_sum *sum, struct jp_error *error)
{
    for (bool is_first = true;; is_first = false) {
        const uint64_t total = sum->widths.total;
        int result = widths_update(&sum->widths, sum->summing->tree, sum->summing->query);
        if (result < 0)
            return fail_for_memory(error);
        if (sum->widths.total == INT64_MAX || (!is_first && sum->widths.total != total))
            return SUMMING_NEEDS_STACKS;
        if (result == 0 || (result = take_round(sum, error)) != 0)
            return result;
    }
}

int stem_sum_stacks(struct summing *summing, struct jp_error *error)
{
    struct stem_sum sum = {
        .summing = summing,
        .branches = {.key_size = ID_BYTES, .entry_size = sizeof(struct branch)},
        .stubs = {.key_size = STUB_KEY_BYTES, .entry_size = sizeof(struct stub)},
    };
    int result = summing->may_overflow ? SUMMING_NEEDS_STACKS : load_branches(&sum, error);
    if (result == 0)
        result = sum_stems(&sum, error);
    if (result == 0)
        result = refine(&sum, error);
    jp_intern_free(&sum.branches);
    jp_intern_free(&sum.stubs);
    jp_intern_free(&sum.records);
    jp_buffer_free(&sum.climbed);
    free(sum.widths.of_node);
    return result;
}

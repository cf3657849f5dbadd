#include "rollup/profile_merge.h"

#include "rollup/pruning.h"

#include <errno.h>

/* A merge that has grown to this many nodes and samples is pruned before it goes on. */
#define MAX_MERGED_ENTRIES 600000
#define NODES_AFTER_EARLY_PRUNING 60000
/* Past this many samples and cut frames for each node that is allowed, the stacks lose a label. */
#define ENTRIES_PER_NODE 3
/* Dropping each key is tried, to see which saves most. Any further keys are dropped untried. */
#define MAX_TRIED_KEYS 8
/* A Spark task's index multiplies the label sets, and means little without its stage. */
#define FIRST_DROPPED_KEY "task"
/* Past this many label sets the totals lose a label too, and past ten times as many at once. */
#define MAX_LABEL_SETS 4000

struct profile_merge {
    uint32_t max_nodes;
    struct stored_profile result; /* Its blocks are filled from the trees at the end. */
    struct rollup_tree tree;
    struct rollup_tree totals;  /* All its samples are at the root. */
    struct jp_intern lost_keys; /* Those that the totals have dropped. */
};

static const struct jp_kind no_kind = {.name = "", .unit = ""};

static void start(struct profile_merge *merge)
{
    merge->result = (struct stored_profile){0};
    rollup_tree_init(&merge->totals);
    rollup_tree_init(&merge->tree);
}

static void clear(struct profile_merge *merge)
{
    stored_profile_free(&merge->result);
    rollup_tree_free(&merge->tree);
    rollup_tree_free(&merge->totals);
    jp_intern_free(&merge->lost_keys);
}

struct profile_merge *profile_merge_create(uint32_t max_nodes)
{
    struct profile_merge *merge = calloc(1, sizeof(*merge));
    if (merge) {
        merge->max_nodes = max_nodes;
        start(merge);
    }
    return merge;
}

void profile_merge_destroy(struct profile_merge *merge)
{
    if (merge)
        clear(merge);
    free(merge);
}

static size_t count_entries(const struct rollup_tree *tree)
{
    return (size_t)tree->samples.count + JP_LENGTH(tree->cut_frames, struct cut_frame);
}

static void add_key(struct jp_intern *keys, const char *key)
{
    jp_intern(keys, key, strlen(key));
}

/* Lists the first keys that label the tree's samples, and drops the rest. */
static void list_keys(const struct rollup_tree *tree, struct jp_intern *keys,
                      struct jp_intern *dropped)
{
    const struct jp_intern *sets = &tree->label_sets;
    for (uint32_t i = 0; i < sets->count; i++) {
        struct jp_labels set = {jp_intern_entry(sets, i), jp_intern_key_size(sets, i)};
        for (struct jp_label label; jp_labels_next(&set, &label);) {
            uint32_t number;
            if (!jp_intern_find(keys, label.key, strlen(label.key), &number))
                add_key(keys->count < MAX_TRIED_KEYS ? keys : dropped, label.key);
        }
    }
}

/* Drops the key that leaves the fewest samples. Returns 1, 0 if there is none, or -ENOMEM. */
static int drop_costliest_key(const struct rollup_tree *tree, struct jp_intern *dropped)
{
    JP_AUTO_INTERN struct jp_intern keys = {0};
    list_keys(tree, &keys, dropped);
    uint32_t best = 0;
    const bool is_chosen =
        jp_intern_find(&keys, FIRST_DROPPED_KEY, strlen(FIRST_DROPPED_KEY), &best);
    size_t fewest = SIZE_MAX;
    for (uint32_t i = 0; !is_chosen && i < keys.count; i++) {
        const size_t left = rollup_tree_samples_without(tree, jp_intern_entry(&keys, i));
        best = left < fewest ? i : best;
        fewest = JP_MIN(fewest, left);
    }
    if (keys.count > 0)
        add_key(dropped, jp_intern_entry(&keys, best));
    return keys.failed || dropped->failed ? -ENOMEM : keys.count > 0;
}

static int prune_tree(struct rollup_tree *tree, uint32_t max_nodes, size_t max_entries,
                      struct jp_intern *dropped, uint64_t *bound)
{
    for (;;) {
        int result = rollup_tree_prune(tree, max_nodes, dropped, bound);
        if (result == 0 && count_entries(tree) > max_entries)
            result = drop_costliest_key(tree, dropped);
        if (result <= 0)
            return result;
    }
}

static int prune(struct profile_merge *merge, uint32_t max_nodes)
{
    struct profile_header *header = &merge->result.header;
    /* A level is one record, and a query may pass over it for a later one. So it stays whole. */
    max_nodes = header->is_level ? UINT32_MAX : max_nodes;
    const int result = prune_tree(&merge->totals, 0, header->is_level ? SIZE_MAX : MAX_LABEL_SETS,
                                  &merge->lost_keys, &header->bound);
    for (uint32_t i = 0; i < merge->lost_keys.count; i++)
        add_key(&header->dropped_keys, jp_intern_entry(&merge->lost_keys, i));
    if (result != 0 || header->dropped_keys.failed)
        return -ENOMEM;
    return prune_tree(&merge->tree, max_nodes, (size_t)max_nodes * ENTRIES_PER_NODE,
                      &header->dropped_keys, &header->bound);
}

static int add(struct profile_merge *merge, const struct profile_header *from,
               const struct jp_block *totals, const struct jp_block *stacks,
               const struct jp_buffer *cut_frames)
{
    struct profile_header *header = &merge->result.header;
    const uint64_t skipped = jp_add_capped(header->skipped, from->skipped);
    if (from->is_level && header->is_level && from->seq < header->seq) {
        header->skipped = skipped;
        return 0;
    }
    if (from->is_level) {
        clear(merge);
        start(merge);
    }
    header->unit = header->unit ? header->unit : strdup(from->unit);
    header->is_level |= from->is_level;
    header->seq = JP_MAX(header->seq, from->seq);
    header->bound = jp_add_capped(header->bound, from->bound);
    header->skipped = skipped;
    for (uint32_t i = 0; i < from->dropped_keys.count; i++) {
        const char *key = jp_intern_entry(&from->dropped_keys, i);
        add_key(totals_have_key(totals, key) ? &header->dropped_keys : &merge->lost_keys, key);
    }
    if (!header->unit || header->dropped_keys.failed || merge->lost_keys.failed ||
        rollup_tree_add_totals(&merge->totals, totals) != 0 ||
        rollup_tree_add(&merge->tree, stacks, cut_frames) != 0)
        return -ENOMEM;
    const bool is_large =
        count_entries(&merge->tree) + merge->tree.calls.nodes.count > MAX_MERGED_ENTRIES ||
        count_entries(&merge->totals) > (size_t)10 * MAX_LABEL_SETS;
    return is_large ? prune(merge, NODES_AFTER_EARLY_PRUNING) : 0;
}

int profile_merge_add_record(struct profile_merge *merge, const struct jp_record *record,
                             struct jp_error *error)
{
    const int result = jp_record_decode(record, JP_COLUMNS_ALL, error);
    if (result == -ENOTSUP)
        merge->result.header.skipped++;
    if (result != 0)
        return result == -ENOTSUP ? 0 : result;
    const struct jp_block *block = record->block;
    const struct profile_header header = {
        .unit = (char *)block->kind.unit, .is_level = block->kind.is_level, .seq = record->seq};
    return add(merge, &header, block, block, &(struct jp_buffer){0});
}

int profile_merge_add_rollup(struct profile_merge *merge, const struct stored_profile *profile)
{
    return add(merge, &profile->header, &profile->totals, &profile->stacks, &profile->cut_frames);
}

const struct stored_profile *profile_merge_finish(struct profile_merge *merge)
{
    struct stored_profile *result = &merge->result;
    if (prune(merge, merge->max_nodes) != 0)
        return NULL;
    jp_block_init(&result->totals, &no_kind);
    jp_block_init(&result->stacks, &no_kind);
    rollup_tree_move(&merge->totals, &result->totals, &result->cut_frames);
    jp_buffer_free(&result->cut_frames);
    rollup_tree_move(&merge->tree, &result->stacks, &result->cut_frames);
    return jp_block_failed(&result->totals) || jp_block_failed(&result->stacks) ? NULL : result;
}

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

struct profile_merge {
    uint32_t max_nodes;
    struct stored_profile result; /* Its stacks are those of `tree` once that is finished. */
    struct rollup_tree tree;
};

static const struct jp_kind no_kind = {.name = "", .unit = ""};

static void start(struct profile_merge *merge)
{
    merge->result = (struct stored_profile){0};
    jp_block_init(&merge->result.totals, &no_kind);
    rollup_tree_init(&merge->tree);
}

static void clear(struct profile_merge *merge)
{
    stored_profile_free(&merge->result);
    rollup_tree_free(&merge->tree);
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

static void drop_key(struct profile_header *header, const char *key)
{
    jp_intern(&header->dropped_keys, key, strlen(key));
}

/* Lists the first keys that label the tree's samples, and drops the rest. */
static void list_keys(struct profile_merge *merge, struct jp_intern *keys)
{
    const struct jp_intern *sets = &merge->tree.label_sets;
    for (uint32_t i = 0; i < sets->count; i++) {
        struct jp_labels set = {jp_intern_entry(sets, i), jp_intern_key_size(sets, i)};
        for (struct jp_label label; jp_labels_next(&set, &label);) {
            uint32_t number;
            if (keys->count < MAX_TRIED_KEYS)
                jp_intern(keys, label.key, strlen(label.key));
            else if (!jp_intern_find(keys, label.key, strlen(label.key), &number))
                drop_key(&merge->result.header, label.key);
        }
    }
}

/* Drops the key that leaves the fewest samples. Returns 1, 0 if there is none, or -ENOMEM. */
static int drop_costliest_key(struct profile_merge *merge)
{
    JP_AUTO_INTERN struct jp_intern keys = {0};
    list_keys(merge, &keys);
    const char *best = NULL;
    size_t fewest = SIZE_MAX;
    for (uint32_t i = 0; i < keys.count; i++) {
        const size_t left = rollup_tree_samples_without(&merge->tree, jp_intern_entry(&keys, i));
        if (left < fewest || !best) {
            best = jp_intern_entry(&keys, i);
            fewest = left;
        }
    }
    if (best)
        drop_key(&merge->result.header, best);
    return keys.failed || merge->result.header.dropped_keys.failed ? -ENOMEM : best != NULL;
}

static int prune(struct profile_merge *merge, uint32_t max_nodes)
{
    struct profile_header *header = &merge->result.header;
    /* A level is one record, and a query may pass over it for a later one. So it stays whole. */
    max_nodes = header->is_level ? UINT32_MAX : max_nodes;
    for (;;) {
        int result =
            rollup_tree_prune(&merge->tree, max_nodes, &header->dropped_keys, &header->bound);
        if (result == 0 && count_entries(&merge->tree) > (size_t)max_nodes * ENTRIES_PER_NODE)
            result = drop_costliest_key(merge);
        if (result <= 0)
            return result;
    }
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
    for (uint32_t i = 0; i < from->dropped_keys.count; i++)
        drop_key(header, jp_intern_entry(&from->dropped_keys, i));
    for (uint32_t i = 0; i < totals->label_sets.count; i++) {
        struct jp_block *sums = &merge->result.totals;
        const struct jp_totals *part = jp_block_totals(totals, i);
        const uint32_t set = jp_block_add_label_set(sums, jp_block_labels(totals, i));
        jp_block_add_sample(sums,
                            (struct jp_sample){JP_BLOCK_ROOT, set, part->weight, part->count});
    }
    if (!header->unit || header->dropped_keys.failed || jp_block_failed(&merge->result.totals) ||
        rollup_tree_add(&merge->tree, stacks, cut_frames) != 0)
        return -ENOMEM;
    const size_t size = count_entries(&merge->tree) + rollup_tree_size(&merge->tree);
    return size > MAX_MERGED_ENTRIES ? prune(merge, NODES_AFTER_EARLY_PRUNING) : 0;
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
    jp_block_init(&result->stacks, &no_kind);
    rollup_tree_move(&merge->tree, &result->stacks, &result->cut_frames);
    return jp_block_failed(&result->stacks) ? NULL : result;
}

#include "rollup/profile_merge.h"

#include "jvmpulse/model/calls.h"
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
/* Endpoints and durations multiply the entries, so with those both limits are this much wider. */
#define ROOM_FOR_REQUESTS 4
/* A tree with durations keeps its labels at the cost of its nodes, down to this part of them. */
#define MOST_SHRINKING 8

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

/* Queries of requests cannot do without these, so they go only after all others, in this order. */
static const char *const last_keys[] = {JP_LABEL_ENDPOINT, JP_LABEL_DURATION, JP_LABEL_CALL};

static bool is_last_key(const char *key)
{
    for (size_t i = 0; i < JP_COUNT(last_keys); i++) {
        if (strcmp(key, last_keys[i]) == 0)
            return true;
    }
    return false;
}

/*
 * These group the values of `stage` and of `operator`. They stay while there is room, but no other
 * key goes because of them.
 */
#define GROUPING_KEYS "query", "job"
static const char *const grouping_keys[] = {GROUPING_KEYS};

static bool is_grouping_key(const char *key)
{
    for (size_t i = 0; i < JP_COUNT(grouping_keys); i++) {
        if (strcmp(key, grouping_keys[i]) == 0)
            return true;
    }
    return false;
}

/* Lists the first keys that label the tree's samples, and drops the rest. */
static void list_keys(const struct rollup_tree *tree, struct jp_intern *keys,
                      struct jp_intern *grouping, struct jp_intern *dropped)
{
    const struct jp_intern *sets = &tree->label_sets;
    for (uint32_t i = 0; i < sets->count; i++) {
        struct jp_labels set = {jp_intern_entry(sets, i), jp_intern_key_size(sets, i)};
        for (struct jp_label label; jp_labels_next(&set, &label);) {
            if (is_grouping_key(label.key))
                add_key(grouping, label.key);
            else if (!keys_have(keys, label.key))
                add_key(keys->count < MAX_TRIED_KEYS || is_last_key(label.key) ? keys : dropped,
                        label.key);
        }
    }
}

/* What goes as soon as a tree has too many entries, or NULL. */
static const char *find_first_key(const struct jp_intern *keys, const struct jp_intern *dropped)
{
    if (keys_have(keys, FIRST_DROPPED_KEY))
        return FIRST_DROPPED_KEY;
    if (!keys_have(keys, JP_LABEL_DURATION))
        return NULL;
    if (keys_have(keys, "thread"))
        return "thread";
    if (keys_have(keys, JP_LABEL_PEER))
        return JP_LABEL_PEER;
    return keys_have(dropped, FINE_DURATIONS) ? NULL : FINE_DURATIONS;
}

/* The key without which the fewest samples are left, or NULL if there is none. */
static const char *find_costliest_key(const struct rollup_tree *tree, const struct jp_intern *keys)
{
    const bool has_durations = keys_have(keys, JP_LABEL_DURATION);
    const char *best = NULL;
    size_t fewest = SIZE_MAX;
    for (uint32_t i = 0; i < keys->count; i++) {
        const char *key = jp_intern_entry(keys, i);
        const char *const without[] = {key, GROUPING_KEYS};
        const size_t left = has_durations && is_last_key(key)
                                ? SIZE_MAX
                                : rollup_tree_samples_without(tree, without, JP_COUNT(without));
        best = left < fewest ? key : best;
        fewest = JP_MIN(fewest, left);
    }
    for (size_t i = 0; !best && i < JP_COUNT(last_keys); i++)
        best = keys_have(keys, last_keys[i]) ? last_keys[i] : NULL;
    return best && strcmp(best, JP_LABEL_ENDPOINT) == 0 && keys_have(keys, JP_LABEL_PEER)
               ? JP_LABEL_PEER
               : best;
}

/* One of the tree's grouping keys, if it might fit without those or has no other; else NULL. */
static const char *find_grouping_key(const struct rollup_tree *tree, const struct jp_intern *keys,
                                     const struct jp_intern *grouping, size_t max_entries)
{
    if (grouping->count == 0 ||
        (keys->count > 0 &&
         rollup_tree_samples_without(tree, grouping_keys, JP_COUNT(grouping_keys)) > max_entries))
        return NULL;
    return keys_have(grouping, grouping_keys[0]) ? grouping_keys[0] : grouping_keys[1];
}

/* Prunes, and then gives up one thing after another until the entries are few enough. */
static int prune_tree(struct rollup_tree *tree, uint32_t max_nodes, size_t max_entries,
                      struct jp_intern *dropped, uint64_t *bound)
{
    const uint32_t least_nodes = max_nodes / MOST_SHRINKING;
    for (;;) {
        const int result = rollup_tree_prune(tree, max_nodes, dropped, bound);
        if (result != 0 || count_entries(tree) <= max_entries)
            return result;
        JP_AUTO_INTERN struct jp_intern keys = {0};
        JP_AUTO_INTERN struct jp_intern grouping = {0};
        list_keys(tree, &keys, &grouping, dropped);
        const char *key = find_first_key(&keys, dropped);
        const bool has_durations = keys_have(&keys, JP_LABEL_DURATION);
        const size_t room = has_durations || keys_have(&keys, JP_LABEL_ENDPOINT)
                                ? JP_MIN(max_entries * ROOM_FOR_REQUESTS, MAX_MERGED_ENTRIES / 3)
                                : max_entries;
        if (!key && count_entries(tree) <= room)
            return 0;
        key = key ? key : find_grouping_key(tree, &keys, &grouping, room);
        if (!key && has_durations && max_nodes > least_nodes) {
            max_nodes /= 2;
            continue;
        }
        key = key ? key : find_costliest_key(tree, &keys);
        if (key)
            add_key(dropped, key);
        const bool failed = keys.failed || grouping.failed || dropped->failed;
        if (failed || !key)
            return failed ? -ENOMEM : 0;
    }
}

static int prune_totals(struct profile_merge *merge)
{
    struct profile_header *header = &merge->result.header;
    const int result = prune_tree(&merge->totals, 0, header->is_level ? SIZE_MAX : MAX_LABEL_SETS,
                                  &merge->lost_keys, &header->bound);
    for (uint32_t i = 0; i < merge->lost_keys.count; i++)
        add_key(&header->dropped_keys, jp_intern_entry(&merge->lost_keys, i));
    return result != 0 || header->dropped_keys.failed ? -ENOMEM : 0;
}

static int prune(struct profile_merge *merge, uint32_t max_nodes)
{
    struct profile_header *header = &merge->result.header;
    /* A level is one record, and a query may pass over it for a later one. So it stays whole. */
    max_nodes = header->is_level ? UINT32_MAX : max_nodes;
    int result = prune_totals(merge);
    if (result == 0)
        result = prune_tree(&merge->tree, max_nodes, (size_t)max_nodes * ENTRIES_PER_NODE,
                            &header->dropped_keys, &header->bound);
    if (result != 0 || !keys_have(&header->dropped_keys, FINE_DURATIONS) ||
        keys_have(&merge->lost_keys, FINE_DURATIONS))
        return result;
    add_key(&merge->lost_keys, FINE_DURATIONS);
    return merge->lost_keys.failed ? -ENOMEM : prune_totals(merge);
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

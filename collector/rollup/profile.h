/*
 * The content of a profile's rollup: exact totals by label set, and a pruned tree without lines.
 *
 * Pruning cuts off the lightest subtrees, and leaves their weight on a leaf JP_PRUNED_FRAME under
 * the node that they hung from. What each frame had in the parts that were cut off is kept in a
 * flat list, again without the lightest. So no figure of a node or a frame is too high, and none is
 * too low by more than `bound`. Merging adds the bounds, and each pruning adds the heaviest subtree
 * or frame that it dropped.
 */
#pragma once

#include "jvmpulse/model/block.h"
#include "select/rollup_store.h"

/*
 * Among the dropped keys, this says that each `duration`, in the stacks and the totals alike, has
 * been rounded down by duration_coarse_floor().
 */
#define FINE_DURATIONS "duration:fine"

/* What a frame had in the cut-off parts of one label set's stacks. */
struct cut_frame {
    uint32_t frame;
    uint32_t label_set;
    uint64_t self;
    uint64_t total; /* Of the stacks that have the frame only there. */
};

/* What a rollup says beside its samples. */
struct profile_header {
    char *unit;
    bool is_level;
    int64_t seq; /* Of its latest record. A level holds that record alone. */
    uint64_t bound;
    uint64_t skipped; /* Records in a newer encoding. */
    /* Keys that the stacks have lost, as they made too many samples. The totals may still have
     * them. */
    struct jp_intern dropped_keys;
};

/* As it is read. Starts as zeros. */
struct stored_profile {
    struct profile_header header;
    struct jp_block
        totals; /* Has one sample for each label set, in their order, without a stack. */
    struct jp_block stacks;      /* Empty unless the content came with its stacks. */
    struct jp_buffer cut_frames; /* With the frames and label sets of `stacks`. */
};

#define AUTO_STORED_PROFILE __attribute__((cleanup(stored_profile_free)))

static inline bool keys_have(const struct jp_intern *keys, const char *key)
{
    return jp_intern_find(keys, key, strlen(key), &(uint32_t){0});
}

/* Returns 0, -ENOMEM, or -EIO for damaged bytes. Either way `out` is to be freed. */
int stored_profile_read(const struct rollup *rollup, const struct rollup_content *content,
                        struct stored_profile *out, struct jp_error *error);
void stored_profile_free(struct stored_profile *profile);
/* The totals have a dropped key on all the samples that had it, or on none. */
bool totals_have_key(const struct jp_block *totals, const char *key);
/* Appends the two parts of a content. Returns 0 or -ENOMEM. */
int stored_profile_write(const struct stored_profile *profile, struct jp_buffer *totals,
                         struct jp_buffer *stacks);

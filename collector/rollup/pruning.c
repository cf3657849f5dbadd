#include "rollup/pruning.h"

#include "select/durations.h"

#include <errno.h>

#define NODES_PER_CUT_FRAME 4
/* Weights are ranked by their leading bits: the highest that is set, and this many after it. */
#define RANK_BITS 4
#define RANKS (65 << RANK_BITS)

#define SAMPLE_TABLE                                                    \
    ((struct jp_intern){.key_size = offsetof(struct jp_sample, weight), \
                        .entry_size = sizeof(struct jp_sample)})

void rollup_tree_init(struct rollup_tree *tree)
{
    *tree = (struct rollup_tree){.samples = SAMPLE_TABLE};
    (void)jp_call_tree_init(&tree->calls); /* A failure shows in the next call. */
}

void rollup_tree_free(struct rollup_tree *tree)
{
    jp_call_tree_free(&tree->calls);
    jp_intern_free(&tree->label_sets);
    jp_intern_free(&tree->samples);
    jp_buffer_free(&tree->cut_frames);
}

static int check_memory(const struct rollup_tree *tree)
{
    const bool failed = jp_call_tree_failed(&tree->calls) || tree->label_sets.failed ||
                        tree->samples.failed || tree->cut_frames.failed;
    return failed ? -ENOMEM : 0;
}

static const struct jp_sample *sample_at(const struct rollup_tree *tree, uint32_t index)
{
    return JP_ITEMS(tree->samples.entries, struct jp_sample) + index;
}

static void add_sample(struct jp_intern *samples, struct jp_sample sample)
{
    const uint32_t number = jp_intern(samples, &sample, samples->key_size);
    if (samples->failed)
        return;
    struct jp_sample *sum = JP_ITEMS(samples->entries, struct jp_sample) + number;
    sum->weight = jp_add_capped(sum->weight, sample.weight);
    sum->count = jp_add_capped(sum->count, sample.count);
}

static uint32_t add_label_set(struct jp_intern *sets, struct jp_labels labels)
{
    return jp_intern(sets, labels.size ? labels.pairs : "", labels.size);
}

int rollup_tree_add_totals(struct rollup_tree *tree, const struct jp_block *block)
{
    for (uint32_t i = 0; i < block->label_sets.count; i++) {
        const struct jp_totals *totals = jp_block_totals(block, i);
        const uint32_t set = add_label_set(&tree->label_sets, jp_block_labels(block, i));
        add_sample(&tree->samples,
                   (struct jp_sample){JP_CALL_ROOT, set, totals->weight, totals->count});
    }
    return check_memory(tree);
}

int rollup_tree_add(struct rollup_tree *tree, const struct jp_block *stacks,
                    const struct jp_buffer *cut_frames)
{
    /* For each index of the block, that in the tree. */
    JP_AUTO_FREE uint32_t *frames = calloc(stacks->frames.count + 1, sizeof(*frames));
    JP_AUTO_FREE uint32_t *sets = calloc(stacks->label_sets.count + 1, sizeof(*sets));
    JP_AUTO_FREE uint32_t *nodes = calloc(stacks->nodes.count + 1, sizeof(*nodes));
    if (!frames || !sets || !nodes || check_memory(tree) != 0)
        return -ENOMEM;
    for (uint32_t i = 0; i < stacks->frames.count; i++)
        frames[i] = jp_call_tree_frame(&tree->calls, jp_block_frame_name(stacks, i),
                                       jp_block_frame_type(stacks, i));
    for (uint32_t i = 0; i < stacks->label_sets.count; i++)
        sets[i] = add_label_set(&tree->label_sets, jp_block_labels(stacks, i));
    for (uint32_t i = 1; i < stacks->nodes.count; i++) {
        const struct jp_node *node = jp_block_node(stacks, i);
        nodes[i] = jp_call_tree_child(&tree->calls, nodes[node->parent], frames[node->frame]);
    }
    for (uint32_t i = 0; i < stacks->samples.count; i++) {
        struct jp_sample sample = *jp_block_sample(stacks, i);
        sample.node = nodes[sample.node];
        sample.label_set = sets[sample.label_set];
        add_sample(&tree->samples, sample);
    }
    for (size_t i = 0; i < JP_LENGTH(*cut_frames, struct cut_frame); i++) {
        struct cut_frame cut = JP_ITEMS(*cut_frames, struct cut_frame)[i];
        cut.frame = frames[cut.frame];
        cut.label_set = sets[cut.label_set];
        jp_buffer_append(&tree->cut_frames, &cut, sizeof(cut));
    }
    return check_memory(tree);
}

static void put_coarse_duration(struct jp_buffer *pairs, int64_t nanos)
{
    jp_buffer_append(pairs, JP_LABEL_DURATION, sizeof(JP_LABEL_DURATION));
    jp_buffer_put_decimal(pairs, (uint64_t)duration_coarse_floor(nanos));
    jp_buffer_append(pairs, "", 1);
}

/* Adds the tree's label sets, without those keys, to `out`. Returns their indexes there, or NULL.
 */
static uint32_t *strip_label_sets(const struct rollup_tree *tree, const struct jp_intern *keys,
                                  struct jp_intern *out)
{
    const struct jp_intern *sets = &tree->label_sets;
    uint32_t *places = calloc(sets->count + 1, sizeof(*places));
    JP_AUTO_BUFFER struct jp_buffer pairs = {0};
    const bool is_coarse = keys_have(keys, FINE_DURATIONS);
    for (uint32_t i = 0; places && i < sets->count; i++) {
        struct jp_labels set = {jp_intern_entry(sets, i), jp_intern_key_size(sets, i)};
        pairs.size = 0;
        for (struct jp_label label; jp_labels_next(&set, &label);) {
            if (keys_have(keys, label.key))
                continue;
            const int64_t nanos = is_coarse && strcmp(label.key, JP_LABEL_DURATION) == 0
                                      ? duration_parse(label.value)
                                      : -1;
            if (nanos >= 0)
                put_coarse_duration(&pairs, nanos);
            else
                jp_buffer_append(&pairs, label.key, (size_t)(set.pairs - label.key));
        }
        places[i] = add_label_set(out, jp_labels_in(&pairs));
    }
    out->failed |= pairs.failed;
    return places;
}

size_t rollup_tree_samples_without(const struct rollup_tree *tree, const char *const *keys,
                                   size_t count)
{
    JP_AUTO_INTERN struct jp_intern dropped = {0};
    JP_AUTO_INTERN struct jp_intern sets = {0};
    JP_AUTO_INTERN struct jp_intern samples = SAMPLE_TABLE;
    for (size_t i = 0; i < count; i++)
        jp_intern(&dropped, keys[i], strlen(keys[i]));
    JP_AUTO_FREE uint32_t *places = strip_label_sets(tree, &dropped, &sets);
    for (uint32_t i = 0; places && i < tree->samples.count; i++) {
        const struct jp_sample *sample = sample_at(tree, i);
        add_sample(&samples, (struct jp_sample){.node = sample->node,
                                                .label_set = places[sample->label_set]});
    }
    return samples.count;
}

/* What pruning works out for each node of the old tree. */
struct node_state {
    uint32_t child; /* With `sibling`, links all children. */
    uint32_t sibling;
    uint32_t place; /* In the new tree: its own, or that of its nearest caller that is kept. */
    bool is_cut;
    bool is_outermost; /* No caller has the same frame. */
};

/* And for each of its frames. */
struct frame_state {
    uint32_t place; /* In the new tree, plus one. */
    uint32_t on_stack;
    struct cut_frame cut; /* Of the label set that is being summed. */
};

struct pruning {
    const struct rollup_tree *old;
    const struct jp_call_node *nodes;
    struct rollup_tree *new;
    uint32_t marker; /* The old tree's JP_PRUNED_FRAME. */
    struct node_state *node_states;
    struct frame_state *frame_states;
    uint32_t *set_places;
    struct jp_buffer touched;    /* The frames whose `cut` is not zero. */
    struct jp_buffer cut_frames; /* With the old tree's frames and the new one's label sets. */
};

static uint32_t rank_of(uint64_t weight)
{
    const int bits = weight == 0 ? 0 : 64 - __builtin_clzll(weight);
    const uint64_t leading = weight >> JP_MAX(bits - RANK_BITS - 1, 0);
    return (uint32_t)(bits << RANK_BITS) | (uint32_t)(leading & ((1U << RANK_BITS) - 1));
}

/* The least weight to keep, so that `room` are kept at most. */
static uint64_t find_threshold(const uint64_t *weights, size_t count, size_t room)
{
    uint32_t counts[RANKS] = {0};
    for (size_t i = 0; i < count; i++)
        counts[rank_of(weights[i])]++;
    uint32_t lowest = RANKS;
    for (size_t kept = 0; lowest > 0 && (kept += counts[lowest - 1]) <= room;)
        lowest--;
    uint64_t threshold = 1;
    for (size_t i = 0; i < count; i++) {
        if (rank_of(weights[i]) < lowest)
            threshold = JP_MAX(threshold, weights[i] + 1);
    }
    return threshold;
}

static uint32_t place_frame(struct pruning *p, uint32_t frame)
{
    uint32_t *place = &p->frame_states[frame].place;
    if (*place == 0)
        *place = 1 + jp_call_tree_frame(&p->new->calls, jp_call_tree_name(&p->old->calls, frame),
                                        jp_call_tree_type(&p->old->calls, frame));
    return *place - 1;
}

static void enter_node(struct pruning *p, uint32_t number, bool is_cut)
{
    const struct jp_call_node *node = &p->nodes[number];
    struct node_state *state = &p->node_states[number];
    state->is_outermost = p->frame_states[node->frame].on_stack++ == 0;
    state->is_cut = is_cut;
    state->place = p->node_states[node->parent].place;
    if (!is_cut)
        state->place =
            jp_call_tree_child(&p->new->calls, state->place, place_frame(p, node->frame));
}

/* Copies the nodes that are kept, depth first, which packs best. Returns the heaviest that is not.
 */
static uint64_t copy_nodes(struct pruning *p, uint64_t *totals, uint32_t max_nodes)
{
    const uint32_t count = p->old->calls.nodes.count;
    struct node_state *states = p->node_states;
    for (uint32_t i = 0; i < p->old->samples.count; i++) {
        const struct jp_sample *sample = sample_at(p->old, i);
        /* A sample without weight still has a count, so cutting it must raise the bound. */
        totals[sample->node] = jp_add_capped(totals[sample->node], JP_MAX(sample->weight, 1));
    }
    for (uint32_t i = count - 1; i > JP_CALL_ROOT; i--) {
        const uint32_t parent = p->nodes[i].parent;
        totals[parent] = jp_add_capped(totals[parent], totals[i]);
        states[i].sibling = states[parent].child;
        states[parent].child = i;
        /* An earlier pruning's leaf is cut again, which puts its weight where it was or higher. */
        totals[i] =
            p->nodes[i].frame == p->marker && states[i].child == JP_CALL_ROOT ? 0 : totals[i];
    }
    const uint64_t threshold = find_threshold(totals + 1, count - 1, max_nodes);
    for (uint32_t at = states[JP_CALL_ROOT].child; at != JP_CALL_ROOT;) {
        enter_node(p, at, totals[at] < threshold);
        uint32_t next = states[at].child;
        for (; next == JP_CALL_ROOT && at != JP_CALL_ROOT; at = p->nodes[at].parent) {
            p->frame_states[p->nodes[at].frame].on_stack--;
            next = states[at].sibling;
        }
        at = next;
    }
    return threshold - 1;
}

static void add_to_frame(struct pruning *p, uint32_t frame, uint64_t self, uint64_t total)
{
    struct cut_frame *cut = &p->frame_states[frame].cut;
    if (frame == p->marker || (self == 0 && total == 0))
        return;
    if (cut->self == 0 && cut->total == 0)
        jp_buffer_append(&p->touched, &frame, sizeof(frame));
    cut->self = jp_add_capped(cut->self, self);
    cut->total = jp_add_capped(cut->total, total);
}

static void copy_sample(struct pruning *p, struct jp_sample sample)
{
    const struct node_state *states = p->node_states;
    const uint32_t leaf = sample.node;
    for (uint32_t at = leaf; states[at].is_cut; at = p->nodes[at].parent)
        add_to_frame(p, p->nodes[at].frame, at == leaf ? sample.weight : 0,
                     states[at].is_outermost ? sample.weight : 0);
    sample.node = states[leaf].place;
    if (states[leaf].is_cut)
        sample.node = jp_call_tree_child(&p->new->calls, sample.node, place_frame(p, p->marker));
    sample.label_set = p->set_places[sample.label_set];
    add_sample(&p->new->samples, sample);
}

/* Takes one new label set at a time, so that a plain array can sum its cut frames. */
static int copy_samples(struct pruning *p)
{
    const struct cut_frame *cuts = JP_ITEMS(p->old->cut_frames, struct cut_frame);
    const size_t samples = p->old->samples.count;
    const size_t count = samples + JP_LENGTH(p->old->cut_frames, struct cut_frame);
    /* For each label set, a list of its samples and cut frames, which are numbered from 1. */
    JP_AUTO_FREE size_t *first = calloc(p->new->label_sets.count + 1, sizeof(*first));
    JP_AUTO_FREE size_t *next = calloc(count + 1, sizeof(*next));
    if (!first || !next)
        return -ENOMEM;
    for (size_t i = count; i-- > 0;) {
        const uint32_t old =
            i < samples ? sample_at(p->old, (uint32_t)i)->label_set : cuts[i - samples].label_set;
        next[i] = first[p->set_places[old]];
        first[p->set_places[old]] = i + 1;
    }
    for (uint32_t set = 0; set < p->new->label_sets.count; set++) {
        for (size_t at = first[set]; at-- > 0; at = next[at]) {
            if (at < samples)
                copy_sample(p, *sample_at(p->old, (uint32_t)at));
            else
                add_to_frame(p, cuts[at - samples].frame, cuts[at - samples].self,
                             cuts[at - samples].total);
        }
        for (size_t i = 0; i < JP_LENGTH(p->touched, uint32_t); i++) {
            const uint32_t frame = JP_ITEMS(p->touched, uint32_t)[i];
            struct cut_frame *sum = &p->frame_states[frame].cut;
            jp_buffer_append(&p->cut_frames, &(struct cut_frame){frame, set, sum->self, sum->total},
                             sizeof(*sum));
            *sum = (struct cut_frame){0};
        }
        p->touched.size = 0;
    }
    return p->touched.failed || p->cut_frames.failed ? -ENOMEM : 0;
}

/* Keeps the heaviest frames. Returns the weight of the heaviest that it drops. */
static uint64_t copy_cut_frames(struct pruning *p, uint64_t *weights, uint32_t max_frames)
{
    const struct cut_frame *cuts = JP_ITEMS(p->cut_frames, struct cut_frame);
    const size_t count = JP_LENGTH(p->cut_frames, struct cut_frame);
    for (size_t i = 0; i < count; i++)
        weights[cuts[i].frame] =
            jp_add_capped(weights[cuts[i].frame], JP_MAX(cuts[i].self, cuts[i].total));
    const uint64_t threshold = find_threshold(weights, p->old->calls.names.count, max_frames);
    for (size_t i = 0; i < count; i++) {
        struct cut_frame cut = cuts[i];
        if (weights[cut.frame] < threshold)
            continue;
        cut.frame = place_frame(p, cut.frame);
        jp_buffer_append(&p->new->cut_frames, &cut, sizeof(cut));
    }
    return threshold - 1;
}

int rollup_tree_prune(struct rollup_tree *tree, uint32_t max_nodes,
                      const struct jp_intern *dropped_keys, uint64_t *bound)
{
    const uint32_t marker = jp_call_tree_frame(&tree->calls, JP_PRUNED_FRAME, JP_FRAME_MARKER);
    const size_t count = tree->calls.nodes.count;
    struct rollup_tree new;
    rollup_tree_init(&new);
    JP_AUTO_FREE uint64_t *totals = calloc(count + 1, sizeof(*totals));
    JP_AUTO_FREE uint64_t *weights = calloc(tree->calls.names.count + 1, sizeof(*weights));
    JP_AUTO_FREE struct node_state *node_states = calloc(count + 1, sizeof(*node_states));
    JP_AUTO_FREE struct frame_state *frame_states =
        calloc(tree->calls.names.count + 1, sizeof(*frame_states));
    JP_AUTO_FREE uint32_t *set_places = strip_label_sets(tree, dropped_keys, &new.label_sets);
    struct pruning p = {.old = tree,
                        .nodes = JP_ITEMS(tree->calls.nodes.entries, struct jp_call_node),
                        .new = &new,
                        .marker = marker,
                        .node_states = node_states,
                        .frame_states = frame_states,
                        .set_places = set_places};
    int result = check_memory(tree) | check_memory(&new);
    if (!totals || !weights || !node_states || !frame_states || !set_places)
        result = -ENOMEM;
    const uint64_t node_bound = result == 0 ? copy_nodes(&p, totals, max_nodes) : 0;
    if (result == 0)
        result = copy_samples(&p);
    if (result == 0) {
        const uint64_t frame_bound = copy_cut_frames(&p, weights, max_nodes / NODES_PER_CUT_FRAME);
        *bound = jp_add_capped(*bound, JP_MAX(node_bound, frame_bound));
    }
    jp_buffer_free(&p.touched);
    jp_buffer_free(&p.cut_frames);
    rollup_tree_free(tree);
    *tree = new;
    return result | check_memory(tree);
}

void rollup_tree_move(struct rollup_tree *tree, struct jp_block *stacks,
                      struct jp_buffer *cut_frames)
{
    for (uint32_t i = 0; i < tree->calls.names.count; i++) {
        stacks->scratch.size = 0;
        jp_buffer_append(&stacks->scratch, &tree->calls.types.data[i], 1);
        jp_buffer_puts(&stacks->scratch, jp_intern_entry(&tree->calls.names, i));
        if (!stacks->scratch.failed)
            jp_intern_append(&stacks->frames, stacks->scratch.data, stacks->scratch.size);
    }
    for (size_t i = 1; i < tree->calls.nodes.count; i++) {
        const struct jp_call_node *node = jp_call_tree_node(&tree->calls, (uint32_t)i);
        jp_intern_append(&stacks->nodes, &(struct jp_node){node->parent, node->frame, 0},
                         sizeof(struct jp_node));
    }
    stacks->label_sets = tree->label_sets;
    stacks->samples = tree->samples;
    *cut_frames = tree->cut_frames;
    tree->label_sets = tree->samples = (struct jp_intern){0};
    tree->cut_frames = (struct jp_buffer){0};
}

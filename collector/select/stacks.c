#include "select/stacks.h"

#include "jvmpulse/formats/record.h"
#include "jvmpulse/model/block.h"
#include "jvmpulse/text.h"
#include "select/durations.h"
#include "select/query_limits.h"
#include "select/selection.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define UNSET UINT32_MAX
#define EXCLUDED (UINT32_MAX - 1)

/* Where a profile's node landed in the tree, when last added under `base`. */
struct placement {
    uint32_t base;
    uint32_t node;
};

/* One record's indexes translated into the tree's, each on first use. */
struct translation {
    const struct stack_merge *merge;
    const json_t *record;
    const struct jp_block *block;
    bool is_rollup;
    uint32_t *frames;
    uint32_t *bases;            /* For each label set, the node that its stacks grow from. */
    struct jp_intern read_sets; /* The label sets, with only the labels that the query reads. */
    uint32_t *read_bases;       /* As `bases`, for those. */
    struct placement *placements;
    uint32_t *path;
    struct jp_buffer text;
};

static struct query_limits *limits_of(const struct stack_merge *merge)
{
    return merge->query->selection.limits;
}

static int check_tree(const struct stack_merge *merge)
{
    return jp_call_tree_failed(merge->tree)
               ? -ENOMEM
               : query_limits_check_tree(limits_of(merge), merge->tree);
}

static bool has_state(enum thread_states states, const char *state)
{
    const bool on_cpu = strcmp(state, "RUNNABLE") == 0;
    if (states == STATES_BUSY)
        return on_cpu || strcmp(state, "BLOCKED") == 0;
    return on_cpu == (states == STATES_ON_CPU);
}

static uint32_t add_marker(struct jp_call_tree *tree, uint32_t parent, const char *name)
{
    return jp_call_tree_child(tree, parent, jp_call_tree_frame(tree, name, JP_FRAME_MARKER));
}

/* web/src/report/data.ts reads these names. */
static uint32_t kind_node(const json_t *fields, const struct jp_labels *label_set,
                          struct jp_call_tree *tree)
{
    const char *kind = jp_field_text(fields, "kind");
    kind = kind ? kind_without_prefix(kind) : "";
    if (strcmp(kind, "wall") == 0) {
        const bool on_cpu = has_state(STATES_ON_CPU, filter_value("state", NULL, label_set));
        kind = on_cpu ? "wall/on_cpu" : "wall/off_cpu";
    }
    JP_AUTO_BUFFER struct jp_buffer name = {0};
    jp_buffer_puts(&name, "[");
    jp_buffer_puts(&name, kind);
    jp_buffer_puts(&name, "]");
    tree->names.failed |= name.failed;
    return name.failed ? JP_CALL_ROOT : add_marker(tree, JP_CALL_ROOT, name.data);
}

uint32_t stacks_group_node(const struct stack_query *query, const json_t *fields,
                           struct jp_labels label_set, struct jp_call_tree *tree)
{
    uint32_t node = query->by_kind ? kind_node(fields, &label_set, tree) : JP_CALL_ROOT;
    for (const char *const *key = query->sum_by; key && *key; key++)
        node = add_marker(tree, node, filter_value(*key, fields, &label_set));
    if (!query->by)
        return node;
    JP_AUTO_BUFFER struct jp_buffer name = {0};
    jp_buffer_printf(&name, "[%s=%s]", query->by, filter_value(query->by, fields, &label_set));
    tree->names.failed |= name.failed;
    return name.failed ? node : add_marker(tree, node, name.data);
}

const char *stacks_group_key(const struct stack_query *query, size_t index)
{
    if (query->by_kind && index-- == 0)
        return "state";
    for (const char *const *key = query->sum_by; key && *key; key++) {
        if (index-- == 0)
            return *key;
    }
    return index == 0 ? query->by : NULL;
}

bool stacks_has_label_set(const struct stack_query *query, struct jp_labels label_set)
{
    return (query->states == STATES_ALL ||
            has_state(query->states, filter_value("state", NULL, &label_set))) &&
           selection_has_label_set(&query->selection, label_set);
}

bool stacks_tests_labels(const struct stack_query *query)
{
    bool tests = query->states != STATES_ALL;
    for (size_t i = 0; i < query->selection.filter_count; i++)
        tests = tests || query->selection.filters[i].per_sample;
    return tests;
}

bool stacks_reads_label(const struct stack_query *query, const char *key)
{
    bool reads = (query->states != STATES_ALL || query->by_kind) && strcmp(key, "state") == 0;
    for (size_t i = 0; i < query->selection.filter_count; i++)
        reads = reads || strcmp(key, query->selection.filters[i].key) == 0;
    for (const char *const *each = query->sum_by; each && *each; each++)
        reads = reads || strcmp(key, *each) == 0;
    return reads || (query->by && strcmp(key, query->by) == 0);
}

uint64_t stacks_sum(const struct stack_query *query, const struct jp_block *block)
{
    uint64_t sum = 0;
    for (uint32_t set = 0; set < block->label_sets.count; set++) {
        const struct jp_totals *totals = jp_block_totals(block, set);
        if (stacks_has_label_set(query, jp_block_labels(block, set)))
            sum = jp_add_capped(sum, query->use_samples ? totals->count : totals->weight);
    }
    return sum;
}

bool stacks_may_end_at(const struct stack_query *query, const struct jp_call_tree *tree,
                       uint32_t node)
{
    if (query->known_nodes == 0 || node < query->known_nodes)
        return false;
    const uint32_t parent = jp_call_tree_node(tree, node)->parent;
    return parent < query->known_nodes && parent != query->whole_below;
}

/* Many of Spark's sets differ only in their task, so those that read alike are judged once. */
static uint32_t translate_label_set(struct translation *t, uint32_t index)
{
    if (t->bases[index] != UNSET)
        return t->bases[index];
    const struct stack_query *query = t->merge->query;
    struct jp_labels rest = jp_block_labels(t->block, index);
    t->text.size = 0;
    for (struct jp_label label; jp_labels_next(&rest, &label);) {
        if (stacks_reads_label(query, label.key))
            jp_buffer_append(&t->text, label.key, (size_t)(rest.pairs - label.key));
    }
    const struct jp_labels read = jp_labels_in(&t->text);
    const uint32_t known = t->read_sets.count;
    const uint32_t number = jp_intern(&t->read_sets, read.size ? read.pairs : "", read.size);
    if (number == known)
        t->read_bases[number] = stacks_has_label_set(query, read)
                                    ? stacks_group_node(query, t->record, read, t->merge->tree)
                                    : EXCLUDED;
    return t->bases[index] = t->read_bases[number];
}

static uint32_t translate_frame(struct translation *t, const struct jp_node *node)
{
    const bool with_line = t->merge->query->lines && node->line > 0;
    if (!with_line && t->frames[node->frame] != UNSET)
        return t->frames[node->frame];
    const char *name = jp_block_frame_name(t->block, node->frame);
    const enum jp_frame_type type = jp_block_frame_type(t->block, node->frame);
    if (!with_line)
        return t->frames[node->frame] = jp_call_tree_frame(t->merge->tree, name, type);
    t->text.size = 0;
    jp_buffer_printf(&t->text, "%s:%u", name, node->line);
    return jp_call_tree_frame(t->merge->tree, t->text.failed ? name : t->text.data, type);
}

static uint32_t translate_stack(struct translation *t, uint32_t leaf, uint32_t base)
{
    struct jp_call_tree *tree = t->merge->tree;
    if (t->merge->query->sum_by && t->merge->query->depth == 0)
        return base;
    if (leaf == JP_BLOCK_ROOT)
        return add_marker(tree, base, JP_NO_STACK_FRAME);
    const uint32_t depth = t->merge->query->depth;
    /* The innermost frames of a stack that was cut short are not known. */
    if (depth > 0 && t->is_rollup &&
        strcmp(jp_block_frame_name(t->block, jp_block_node(t->block, leaf)->frame),
               JP_PRUNED_FRAME) == 0)
        return add_marker(tree, base, JP_PRUNED_FRAME);
    uint32_t parent = base;
    uint32_t length = 0;
    for (uint32_t at = leaf; at != JP_BLOCK_ROOT; at = jp_block_node(t->block, at)->parent) {
        if (depth > 0 && length == depth)
            break;
        /* Under a depth limit a node's place depends on the leaf, so it cannot be reused. */
        if (depth == 0 && t->placements[at].base == base) {
            parent = t->placements[at].node;
            break;
        }
        t->path[length++] = at;
    }
    while (length > 0 && check_tree(t->merge) == 0) {
        const uint32_t at = t->path[--length];
        if (!stacks_may_end_at(t->merge->query, tree, parent))
            parent =
                jp_call_tree_child(tree, parent, translate_frame(t, jp_block_node(t->block, at)));
        t->placements[at] = (struct placement){base, parent};
    }
    return parent;
}

static void *allocate_unset(size_t count, size_t size)
{
    void *array = reallocarray(NULL, count + 1, size);
    return array ? memset(array, 0xff, (count + 1) * size) : NULL;
}

static void add_sample(struct translation *t, const struct jp_sample *sample, uint32_t base,
                       struct jp_buffer *added)
{
    const struct stack_weight stack = {translate_stack(t, sample->node, base),
                                       t->merge->query->use_samples ? sample->count
                                                                    : sample->weight};
    jp_call_tree_add(t->merge->tree, stack.node, stack.weight);
    if (added && stack.weight > 0)
        jp_buffer_append(added, &stack, sizeof(stack));
}

static int add_samples(struct translation *t, struct jp_buffer *added)
{
    t->frames = allocate_unset(t->block->frames.count, sizeof(*t->frames));
    t->bases = allocate_unset(t->block->label_sets.count, sizeof(*t->bases));
    t->read_bases = allocate_unset(t->block->label_sets.count, sizeof(*t->read_bases));
    t->placements = allocate_unset(t->block->nodes.count, sizeof(*t->placements));
    t->path = allocate_unset(t->block->nodes.count, sizeof(*t->path));
    if (!t->frames || !t->bases || !t->read_bases || !t->placements || !t->path)
        return -ENOMEM;
    for (size_t i = 0; i < t->block->samples.count; i++) {
        const struct jp_sample *sample = jp_block_sample(t->block, i);
        const uint32_t base = translate_label_set(t, sample->label_set);
        if (base != EXCLUDED)
            add_sample(t, sample, base, added);
        const int result = check_tree(t->merge);
        if (result != 0)
            return result;
    }
    return t->text.failed || t->read_sets.failed || (added && added->failed) ? -ENOMEM : 0;
}

int stacks_add_profile(const struct stack_merge *merge, const struct jp_record *record,
                       struct jp_buffer *added)
{
    struct translation t = {.merge = merge,
                            .record = record->json,
                            .block = record->block,
                            .is_rollup = record->is_rollup};
    int result = jp_record_decode(record, JP_COLUMNS_ALL, merge->error);
    if (result == 0)
        result = add_samples(&t, added);
    free(t.frames);
    free(t.bases);
    jp_intern_free(&t.read_sets);
    free(t.read_bases);
    free(t.placements);
    free(t.path);
    jp_buffer_free(&t.text);
    return result;
}

int stacks_hold(const struct stack_merge *merge, struct held_profile *held,
                const struct jp_record *record)
{
    const size_t growth = record->footprint - JP_MIN(record->footprint, held->held_bytes);
    jp_record_free(&held->record);
    *held = (struct held_profile){jp_record_share(record), held->held_bytes + growth};
    return query_limits_hold(limits_of(merge), growth);
}

static int keep_latest(struct stack_merge *merge, const struct jp_record *record)
{
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    jp_labels_put(&key, record->block->kind.name, record->process_uuid);
    const uint32_t number = key.failed ? 0 : jp_intern(&merge->level_keys, key.data, key.size);
    if (number == merge->levels.size / sizeof(struct held_profile))
        jp_buffer_append(&merge->levels, &(struct held_profile){0}, sizeof(struct held_profile));
    if (key.failed || merge->level_keys.failed || merge->levels.failed)
        return -ENOMEM;
    struct held_profile *level = (struct held_profile *)merge->levels.data + number;
    if (level->record.json && level->record.seq > record->seq)
        return 0;
    return stacks_hold(merge, level, record);
}

/* Each window of a level describes the same things again, so its windows must not add up. */
int stacks_add_record(void *context, const struct jp_record *record)
{
    if (query_limits_skips(limits_of(context), record))
        return 0;
    return record->block->kind.is_level ? keep_latest(context, record)
                                        : stacks_add_profile(context, record, NULL);
}

int stacks_finish(struct stack_merge *merge, int result)
{
    struct held_profile *levels = (struct held_profile *)merge->levels.data;
    for (size_t i = 0; i < merge->levels.size / sizeof(*levels); i++) {
        if (result == 0)
            result = stacks_add_profile(merge, &levels[i].record, NULL);
        jp_record_free(&levels[i].record);
    }
    jp_buffer_free(&merge->levels);
    jp_intern_free(&merge->level_keys);
    return result;
}

/* A collapsed file has no frame types, so they are told from the shape of the name. */
static enum jp_frame_type guess_type(const char *name)
{
    const size_t size = strlen(name);
    if (size > 4 && strcmp(name + size - 4, "_[k]") == 0)
        return JP_FRAME_KERNEL;
    if (name[0] == '[')
        return JP_FRAME_MARKER;
    if (strstr(name, "::"))
        return JP_FRAME_JVM;
    return strchr(name, '.') ? JP_FRAME_JAVA : JP_FRAME_NATIVE;
}

/* Cuts the value off the end of the line. Some tools write it with a fraction. */
static bool take_value(char *line, uint64_t *value)
{
    char *start = line + strlen(line);
    while (start > line && start[-1] != ' ' && start[-1] != '\t')
        start--;
    if (start == line || *start < '0' || *start > '9')
        return false;
    start[-1] = '\0';
    char *end;
    const long double number = roundl(strtold(start, &end));
    if (*end || number > INT64_MAX)
        return false;
    *value = (uint64_t)number;
    return true;
}

static char *innermost_frames(char *stack, uint32_t depth)
{
    for (char *at = stack + strlen(stack); depth > 0 && at > stack; at--) {
        if (at[-1] == ';' && --depth == 0)
            return at;
    }
    return stack;
}

static int limit_stack(const char *stack, struct jp_error *error)
{
    int result = 0;
    for (size_t depth = 1; stack && result == 0; depth++) {
        const size_t size = strcspn(stack, ";");
        result = jp_limit_depth(depth, error);
        if (result == 0)
            result = jp_limit_frame(size, error);
        stack = stack[size] ? stack + size + 1 : NULL;
    }
    return result;
}

int stacks_add_collapsed(const struct stack_merge *merge, char *line)
{
    uint64_t value;
    if (!take_value(line, &value))
        return jp_fail(merge->error, -EINVAL,
                       "expected a collapsed stack, \"root;...;leaf VALUE\", or a JSON record");
    if (limit_stack(line, merge->error) != 0)
        return -E2BIG;
    uint32_t node = stacks_group_node(merge->query, NULL, (struct jp_labels){0}, merge->tree);
    for (char *rest = innermost_frames(line, merge->query->depth); rest;) {
        json_auto_t *text = jp_json_cstring(jp_trim(strsep(&rest, ";")));
        if (!text)
            return -ENOMEM;
        const char *name = json_string_value(text);
        const uint32_t frame = jp_call_tree_frame(merge->tree, name, guess_type(name));
        node = jp_call_tree_child(merge->tree, node, frame);
    }
    jp_call_tree_add(merge->tree, node, value);
    return check_tree(merge);
}

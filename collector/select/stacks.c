#include "select/stacks.h"

#include "jvmpulse/profile_decode.h"
#include "jvmpulse/record_limits.h"
#include "jvmpulse/text.h"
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
    struct jp_decoded_profile profile;
    uint32_t *frames;
    uint32_t *bases; /* For each label set, the node that its stacks grow from. */
    struct placement *placements;
    uint32_t *path;
    struct jp_buffer name;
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
    return states == STATES_ALL || on_cpu == (states == STATES_ON_CPU);
}

/* web/src/report/data.ts reads these names. */
static uint32_t kind_node(const struct stack_merge *merge, const json_t *record,
                          const json_t *label_set)
{
    if (!merge->query->by_kind)
        return JP_CALL_ROOT;
    const char *kind = jp_field_text(record, "kind");
    if (!kind)
        kind = "";
    if (strcmp(kind, "wall") == 0) {
        const bool on_cpu = has_state(STATES_ON_CPU, filter_value("state", NULL, label_set));
        kind = on_cpu ? "wall/on_cpu" : "wall/off_cpu";
    }
    char name[64];
    snprintf(name, sizeof(name), "[%s]", strlen(kind) + 2 < sizeof(name) ? kind : "other");
    return jp_call_tree_child(merge->tree, JP_CALL_ROOT,
                              jp_call_tree_frame(merge->tree, name, JP_FRAME_MARKER));
}

static uint32_t group_node(const struct stack_merge *merge, const json_t *record,
                           const json_t *label_set, struct jp_buffer *name)
{
    uint32_t parent = kind_node(merge, record, label_set);
    for (const char *const *key = merge->query->sum_by; key && *key; key++) {
        const char *value = filter_value(*key, record, label_set);
        parent = jp_call_tree_child(merge->tree, parent,
                                    jp_call_tree_frame(merge->tree, value, JP_FRAME_MARKER));
    }
    const char *key = merge->query->by;
    if (!key)
        return parent;
    name->size = 0;
    jp_buffer_printf(name, "[%s=%s]", key, filter_value(key, record, label_set));
    if (name->failed)
        return parent;
    const uint32_t frame = jp_call_tree_frame(merge->tree, name->data, JP_FRAME_MARKER);
    return jp_call_tree_child(merge->tree, parent, frame);
}

bool stacks_tests_labels(const struct stack_query *query)
{
    bool tests = query->states != STATES_ALL;
    for (size_t i = 0; i < query->selection.filter_count; i++)
        tests = tests || query->selection.filters[i].per_sample;
    return tests;
}

bool stacks_has_label_set(const struct stack_query *query, const json_t *label_set)
{
    return has_state(query->states, filter_value("state", NULL, label_set)) &&
           selection_has_label_set(&query->selection, label_set);
}

static uint32_t translate_label_set(struct translation *t, uint32_t index)
{
    if (t->bases[index] == UNSET) {
        const struct stack_query *query = t->merge->query;
        const json_t *set = json_array_get(t->profile.label_sets, index);
        const bool selected = stacks_has_label_set(query, set);
        t->bases[index] = selected ? group_node(t->merge, t->record, set, &t->name) : EXCLUDED;
    }
    return t->bases[index];
}

static uint32_t translate_frame(struct translation *t, const struct jp_profile_node *node)
{
    const bool with_line = t->merge->query->lines && node->line > 0;
    if (!with_line && t->frames[node->frame] != UNSET)
        return t->frames[node->frame];
    const char *name = json_string_value(json_array_get(t->profile.frames, node->frame));
    const enum jp_frame_type type = (enum jp_frame_type)t->profile.frame_types[node->frame];
    if (!with_line)
        return t->frames[node->frame] = jp_call_tree_frame(t->merge->tree, name, type);
    t->name.size = 0;
    jp_buffer_printf(&t->name, "%s:%u", name, node->line);
    return jp_call_tree_frame(t->merge->tree, t->name.failed ? name : t->name.data, type);
}

static uint32_t translate_stack(struct translation *t, uint32_t leaf, uint32_t base)
{
    struct jp_call_tree *tree = t->merge->tree;
    if (t->merge->query->sum_by)
        return base;
    if (leaf == JP_PROFILE_ROOT)
        return jp_call_tree_child(tree, base,
                                  jp_call_tree_frame(tree, JP_NO_STACK_FRAME, JP_FRAME_MARKER));
    const uint32_t depth = t->merge->query->depth;
    uint32_t parent = base;
    uint32_t length = 0;
    for (uint32_t at = leaf; at != JP_PROFILE_ROOT; at = t->profile.nodes[at].parent) {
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
        parent = jp_call_tree_child(tree, parent, translate_frame(t, &t->profile.nodes[at]));
        t->placements[at] = (struct placement){base, parent};
    }
    return parent;
}

static void *allocate_unset(size_t count, size_t size)
{
    void *array = reallocarray(NULL, count + 1, size);
    return array ? memset(array, 0xff, (count + 1) * size) : NULL;
}

static int add_samples(struct translation *t)
{
    t->frames = allocate_unset(json_array_size(t->profile.frames), sizeof(*t->frames));
    t->bases = allocate_unset(json_array_size(t->profile.label_sets), sizeof(*t->bases));
    t->placements = allocate_unset(t->profile.node_count, sizeof(*t->placements));
    t->path = allocate_unset(t->profile.node_count, sizeof(*t->path));
    if (!t->frames || !t->bases || !t->placements || !t->path)
        return -ENOMEM;
    for (size_t i = 0; i < t->profile.sample_count; i++) {
        const struct jp_profile_sample *sample = &t->profile.samples[i];
        const uint32_t base = translate_label_set(t, sample->label_set);
        if (base != EXCLUDED)
            jp_call_tree_add(t->merge->tree, translate_stack(t, sample->node, base),
                             t->merge->query->use_samples ? sample->count : sample->weight);
        const int result = check_tree(t->merge);
        if (result != 0)
            return result;
    }
    return t->name.failed ? -ENOMEM : 0;
}

static int add_profile(const struct stack_merge *merge, json_t *record)
{
    struct translation t = {.merge = merge, .record = record};
    int result = jp_profile_decode(record, &t.profile, t.merge->error);
    if (result == 0)
        result = add_samples(&t);
    jp_decoded_profile_free(&t.profile);
    free(t.frames);
    free(t.bases);
    free(t.placements);
    free(t.path);
    jp_buffer_free(&t.name);
    return result;
}

/* Each process has [its latest record, the bytes that the limits were charged for it]. */
static int keep_latest(struct stack_merge *merge, const struct jp_record *record)
{
    if (!merge->latest)
        merge->latest = json_object();
    const json_t *former = json_object_get(merge->latest, record->process_uuid);
    if (former && jp_field_integer(json_array_get(former, 0), "seq") > record->seq)
        return 0;
    const size_t charged = (size_t)json_integer_value(json_array_get(former, 1));
    const size_t charge = JP_MAX(charged, record->footprint);
    json_t *kept = json_pack("[OI]", record->json, (json_int_t)charge);
    if (json_object_set_new(merge->latest, record->process_uuid, kept) != 0)
        return -ENOMEM;
    return query_limits_hold(limits_of(merge), charge - charged);
}

/* Each window of `live` describes the same objects again, so its windows must not add up. */
int stacks_add_record(void *context, const struct jp_record *record)
{
    if (query_limits_skips(limits_of(context), record))
        return 0;
    const bool is_level = record->kind && strcmp(record->kind, "live") == 0;
    return is_level ? keep_latest(context, record) : add_profile(context, record->json);
}

int stacks_finish(struct stack_merge *merge, int result)
{
    const char *uuid;
    json_t *kept;
    json_object_foreach (merge->latest, uuid, kept) {
        if (result == 0)
            result = add_profile(merge, json_array_get(kept, 0));
    }
    json_decref(merge->latest);
    merge->latest = NULL;
    return result;
}

int stacks_read(const struct stack_query *query, struct source *source, struct jp_call_tree *tree,
                struct jp_error *error)
{
    if (source->stacks)
        return source->stacks(source, query, tree, error);
    struct stack_merge merge = {query, tree, error, NULL};
    const int result = selection_scan(&query->selection, source, stacks_add_record, &merge, error);
    return stacks_finish(&merge, result);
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
    JP_AUTO_BUFFER struct jp_buffer group = {0};
    uint32_t node = group_node(merge, NULL, NULL, &group);
    for (char *rest = innermost_frames(line, merge->query->depth); rest;) {
        json_auto_t *text = jp_json_cstring(jp_trim(strsep(&rest, ";")));
        if (!text || group.failed)
            return -ENOMEM;
        const char *name = json_string_value(text);
        const uint32_t frame = jp_call_tree_frame(merge->tree, name, guess_type(name));
        node = jp_call_tree_child(merge->tree, node, frame);
    }
    jp_call_tree_add(merge->tree, node, value);
    return check_tree(merge);
}

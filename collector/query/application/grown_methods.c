#include "query/application/grown_methods.h"

#include "query/generated_frames.h"

#include <errno.h>

/* A smaller rise, as a share of the stage's weight or in samples, is taken for noise. */
#define LEAST_SHARE 0.02
#define LEAST_SAMPLES 5

struct tally {
    struct jp_intern *names;
    struct jp_buffer methods; /* Of struct grown_method, by the number of the name. */
    bool is_base;
};

static void add(struct tally *tally, const char *name, uint64_t self)
{
    if (self == 0 || strcmp(name, JP_PRUNED_FRAME) == 0)
        return;
    const uint32_t number = jp_intern(tally->names, name, strlen(name));
    if (number == JP_LENGTH(tally->methods, struct grown_method))
        jp_buffer_append(&tally->methods, &(struct grown_method){0}, sizeof(struct grown_method));
    if (tally->names->failed || tally->methods.failed || !tally->methods.data)
        return;
    struct grown_method *method = JP_ITEMS(tally->methods, struct grown_method) + number;
    uint64_t *sum = tally->is_base ? &method->base_self : &method->self;
    *sum = jp_add_capped(*sum, self);
}

/* Files have been read already, and their innermost frames kept. */
static int add_gathered(struct tally *tally, const struct matrix *matrix, const char *stage)
{
    const struct jp_call_tree *tree = &matrix->choice.gathering.leaves;
    if (jp_call_tree_failed(tree))
        return -ENOMEM;
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        const struct jp_call_node *leaf = jp_call_tree_node(tree, number);
        struct sample_sum sum = {0};
        static const enum sum_label upwards[] = {LABEL_STAGE, LABEL_SERVICE, LABEL_APP_ID};
        const struct jp_call_node *node = leaf;
        for (size_t i = 0; leaf->self > 0 && i < JP_COUNT(upwards); i++) {
            node = jp_call_tree_node(tree, node->parent);
            sum.labels[upwards[i]] = jp_call_tree_name(tree, node->frame);
        }
        if (leaf->self > 0 && strcmp(sum.labels[LABEL_STAGE], stage) == 0 &&
            sum_belongs_to(&sum, application_chosen(&matrix->choice)))
            add(tally, jp_call_tree_name(tree, leaf->frame), leaf->self);
    }
    return 0;
}

static int add_stored(struct tally *tally, struct source *source, const struct matrix *matrix,
                      const char *stage, struct jp_error *error)
{
    struct filter filters[APPLICATION_MAX_FILTERS];
    struct stack_query stacks = {
        .selection = selection_without(&matrix->choice.selection, "stage", filters)};
    filters[stacks.selection.filter_count++] = (struct filter){"stage", stage, .per_sample = true};
    stacks.selection.kind = jp_kinds[matrix->kind].name;
    struct jp_call_tree tree __attribute__((cleanup(jp_call_tree_free))) = {0};
    struct cuts cuts = {.sums_frames = true};
    int result = jp_call_tree_init(&tree);
    if (result == 0)
        result = read_stacks(source, &stacks, &(struct reading){0}, &tree, &cuts, error);
    if (result == 0 && jp_call_tree_failed(&tree))
        result = -ENOMEM;
    for (uint32_t number = 1; result == 0 && number < tree.nodes.count; number++) {
        const struct jp_call_node *node = jp_call_tree_node(&tree, number);
        add(tally, jp_call_tree_name(&tree, node->frame), node->self);
    }
    for (uint32_t i = 0; result == 0 && i < cuts.frames.count; i++)
        add(tally, jp_call_tree_name(&tree, cut_sum_at(&cuts, i)->frame),
            cut_sum_at(&cuts, i)->self);
    jp_intern_free(&cuts.frames);
    return result;
}

static int add_side(struct tally *tally, struct source *source, const struct matrix *matrix,
                    const char *stage, struct jp_error *error)
{
    const int result = source->reads_once ? add_gathered(tally, matrix, stage)
                                          : add_stored(tally, source, matrix, stage, error);
    return tally->names->failed || tally->methods.failed ? -ENOMEM : result;
}

static int add_baseline(struct tally *tally, struct source *source, const struct matrix *base,
                        const char *stage, struct jp_error *error)
{
    JP_AUTO_INTERN struct jp_intern names = {0};
    struct tally own = {.names = &names};
    json_auto_t *renames = json_object();
    int result = add_side(&own, source, base, stage, error);
    JP_AUTO_BUFFER struct jp_buffer methods = own.methods;
    if (result == 0)
        result = generated_frames_match(tally->names, &names, renames);
    tally->is_base = true;
    for (uint32_t i = 0; result == 0 && i < JP_LENGTH(methods, struct grown_method); i++)
        add(tally, generated_frame_rename(renames, jp_intern_entry(&names, i)),
            JP_ITEMS(methods, struct grown_method)[i].self);
    return tally->names->failed || tally->methods.failed ? -ENOMEM : result;
}

static int64_t rise(const struct grown_method *method)
{
    return (int64_t)method->self - (int64_t)method->base_self;
}

static int compare_methods(const void *left, const void *right)
{
    const struct grown_method *a = left;
    const struct grown_method *b = right;
    return rise(a) != rise(b) ? JP_COMPARE(rise(b), rise(a)) : strcmp(a->name, b->name);
}

int grown_methods_find(struct source *source, const struct matrix *matrix,
                       const struct matrix *base, const struct matrix_row *row,
                       struct grown_methods *out, struct jp_error *error)
{
    struct tally tally = {.names = &out->names};
    int result = add_side(&tally, source, matrix, row->name, error);
    if (result == 0)
        result = add_baseline(&tally, source, base, row->counterpart->name, error);
    JP_AUTO_BUFFER struct jp_buffer all = tally.methods;
    if (result != 0)
        return result;
    struct grown_method *methods = JP_ITEMS(all, struct grown_method);
    const size_t count = JP_LENGTH(all, struct grown_method);
    for (uint32_t i = 0; i < count; i++)
        methods[i].name = jp_intern_entry(&out->names, i);
    JP_SORT(all, struct grown_method, compare_methods);
    const double least = JP_MAX(LEAST_SHARE * (double)row->amounts.kinds[matrix->kind],
                                LEAST_SAMPLES * jp_kinds[matrix->kind].typical_weight);
    for (size_t i = 0; i < JP_MIN(count, MAX_GROWN_METHODS) && (double)rise(&methods[i]) >= least;
         i++)
        out->items[out->count++] = methods[i];
    return 0;
}

void grown_methods_free(struct grown_methods *methods)
{
    jp_intern_free(&methods->names);
}

/* The formats that list frames: top for people, frames for programs. */
#include "query/print.h"
#include "query/profile_formats.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

struct frame_sum {
    struct weights weights;
    uint32_t on_stack;
    uint32_t heaviest; /* Its node with the largest total. */
};

struct ranking {
    const struct merged_profile *profile;
    bool *matches;
    struct frame_sum *sums; /* By frame. */
    uint32_t *frames;       /* Those with a sum. */
    size_t count;
    size_t shown; /* Of those, how many the limit allows. */
};

static void add_node(struct ranking *ranking, uint32_t number)
{
    const struct jp_call_tree *tree = ranking->profile->tree;
    const struct jp_call_node *node = jp_call_tree_node(tree, number);
    const struct weights own = profile_weights(ranking->profile, number);
    struct frame_sum *sum = &ranking->sums[node->frame];
    if (sum->heaviest == JP_CALL_ROOT)
        ranking->frames[ranking->count++] = node->frame;
    if (sum->heaviest == JP_CALL_ROOT ||
        node->total > jp_call_tree_node(tree, sum->heaviest)->total)
        sum->heaviest = number;
    sum->weights.self = jp_add_capped(sum->weights.self, own.self);
    sum->weights.base_self = jp_add_capped(sum->weights.base_self, own.base_self);
    /* A frame that recurses adds to its total only at its outermost call. */
    if (sum->on_stack++ == 0) {
        sum->weights.total = jp_add_capped(sum->weights.total, own.total);
        sum->weights.base_total = jp_add_capped(sum->weights.base_total, own.base_total);
    }
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Frames are ordered by the key of rank 0, largest first, then by that of rank 1. */
static uint64_t sort_key(const struct ranking *ranking, uint32_t frame, int rank)
{
    const struct merged_profile *profile = ranking->profile;
    const struct weights *sum = &ranking->sums[frame].weights;
    const bool by_self = (profile->frames.order == ORDER_TOTAL) == (rank == 1);
    const uint64_t value = by_self ? sum->self : sum->total;
    if (profile->frames.order != ORDER_CHANGE)
        return value;
    return distance(value, profile_scale(profile, by_self ? sum->base_self : sum->base_total));
}

static int compare_frames(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    for (int rank = 0; rank < 2 && ranking->profile->frames.order != ORDER_NAME; rank++) {
        const uint64_t key_a = sort_key(ranking, a, rank);
        const uint64_t key_b = sort_key(ranking, b, rank);
        if (key_a != key_b)
            return key_a > key_b ? -1 : 1;
    }
    const struct jp_call_tree *tree = ranking->profile->tree;
    return strcmp(jp_call_tree_name(tree, a), jp_call_tree_name(tree, b));
}

/* Replaces the ranking with that of the matching frames under `top`. */
static void rank_frames(struct ranking *ranking, uint32_t top)
{
    const struct jp_call_tree *tree = ranking->profile->tree;
    while (ranking->count > 0)
        ranking->sums[ranking->frames[--ranking->count]] = (struct frame_sum){0};
    for (struct jp_call_walk walk = {.top = top}; jp_call_tree_step(tree, &walk);) {
        const uint32_t frame = jp_call_tree_node(tree, walk.node)->frame;
        if (walk.node == top || !ranking->matches[frame])
            continue;
        if (walk.leaving)
            ranking->sums[frame].on_stack--;
        else
            add_node(ranking, walk.node);
    }
    qsort_r(ranking->frames, ranking->count, sizeof(*ranking->frames), compare_frames, ranking);
    const uint32_t limit = ranking->profile->frames.limit;
    ranking->shown = limit > 0 ? JP_MIN(ranking->count, limit) : ranking->count;
}

static void add_weight(struct table *table, const struct merged_profile *profile, uint64_t value)
{
    const uint64_t whole = profile_weights(profile, JP_CALL_ROOT).total;
    table_add(table, format_value(profile->unit, value).text);
    table_add(table, format_share(value, whole).text);
}

/* The share before, the share now, and the step between them in percentage points. */
static void add_change(struct table *table, const struct comparison *sides, uint64_t value,
                       uint64_t base)
{
    const double change = (double)value / (double)JP_MAX(sides->whole, 1) -
                          (double)base / (double)JP_MAX(sides->base_whole, 1);
    struct short_text points;
    snprintf(points.text, sizeof(points.text), "%+.1f", 100 * change);
    table_add(table, format_share(base, sides->base_whole).text);
    table_add(table, format_share(value, sides->whole).text);
    table_add(table, points.text);
}

static int print_table(struct ranking *ranking, uint32_t top, FILE *out)
{
    static const char *const plain[] = {"SELF", "SELF%", "TOTAL", "TOTAL%", "FRAME"};
    static const char *const compared[] = {"BASE-SELF%", "SELF%",  "CHANGE", "BASE-TOTAL%",
                                           "TOTAL%",     "CHANGE", "FRAME"};
    const struct merged_profile *profile = ranking->profile;
    const struct comparison *sides = profile->comparison;
    rank_frames(ranking, top);
    if (ranking->count == 0)
        return 0;
    struct table table = {.alignment = sides ? "rrrrrrl" : "rrrrl"};
    table.column_count = strlen(table.alignment);
    for (size_t i = 0; i < table.column_count; i++)
        table_add(&table, (sides ? compared : plain)[i]);
    for (size_t i = 0; i < ranking->shown; i++) {
        const struct weights *sum = &ranking->sums[ranking->frames[i]].weights;
        if (sides) {
            add_change(&table, sides, sum->self, sum->base_self);
            add_change(&table, sides, sum->total, sum->base_total);
        } else {
            add_weight(&table, profile, sum->self);
            add_weight(&table, profile, sum->total);
        }
        table_add(&table, jp_call_tree_name(profile->tree, ranking->frames[i]));
    }
    return table_finish(&table, out);
}

static int print_tables(struct ranking *ranking, FILE *out)
{
    const struct merged_profile *profile = ranking->profile;
    const struct jp_call_tree *tree = profile->tree;
    const uint32_t first = jp_call_tree_node(tree, JP_CALL_ROOT)->first_child;
    if (!profile->grouped)
        return print_table(ranking, JP_CALL_ROOT, out);
    int result = 0;
    for (uint32_t number = first; number != JP_CALL_ROOT && result == 0;) {
        const struct jp_call_node *group = jp_call_tree_node(tree, number);
        const uint64_t total = profile_weights(profile, number).total;
        fputs(number == first ? "" : "\n", out);
        print_plain(out, jp_call_tree_name(tree, group->frame));
        fprintf(out, "  %s  %s\n", format_value(profile->unit, total).text,
                format_share(total, profile_weights(profile, JP_CALL_ROOT).total).text);
        result = print_table(ranking, number, out);
        number = group->next_sibling;
    }
    return result;
}

/* `path` has room for the deepest stack. */
static void print_frame(const struct ranking *ranking, uint32_t frame, uint32_t *path, FILE *out)
{
    const struct merged_profile *profile = ranking->profile;
    const struct jp_call_tree *tree = profile->tree;
    const struct weights *sum = &ranking->sums[frame].weights;
    fputs("{\"name\":", out);
    print_json_string(out, jp_call_tree_name(tree, frame));
    fprintf(out, ",\"type\":\"%s\",\"self\":%" PRIu64 ",\"total\":%" PRIu64,
            frame_type_name(jp_call_tree_type(tree, frame)), sum->self, sum->total);
    if (profile->comparison)
        fprintf(out, ",\"baseSelf\":%" PRIu64 ",\"baseTotal\":%" PRIu64,
                profile_scale(profile, sum->base_self), profile_scale(profile, sum->base_total));
    size_t length = 0;
    for (uint32_t at = ranking->sums[frame].heaviest; at != JP_CALL_ROOT;
         at = jp_call_tree_node(tree, at)->parent)
        path[length++] = jp_call_tree_node(tree, at)->frame;
    fputs(",\"path\":[", out);
    while (length-- > 0) {
        print_json_string(out, jp_call_tree_name(tree, path[length]));
        fputs(length > 0 ? "," : "]}", out);
    }
}

static int print_as_json(struct ranking *ranking, FILE *out)
{
    const struct merged_profile *profile = ranking->profile;
    JP_AUTO_FREE uint32_t *path = calloc(profile->tree->nodes.count, sizeof(*path));
    if (!path)
        return -ENOMEM;
    rank_frames(ranking, JP_CALL_ROOT);
    fprintf(out, "{\"unit\":\"%s\",\"total\":%" PRIu64, profile->unit,
            profile_weights(profile, JP_CALL_ROOT).total);
    if (profile->comparison)
        fprintf(out, ",\"baseTotal\":%" PRIu64, profile_weights(profile, JP_CALL_ROOT).base_total);
    fprintf(out, ",\"count\":%zu,\"frames\":[", ranking->count);
    for (size_t i = 0; i < ranking->shown && !ferror(out); i++) {
        fputs(i > 0 ? ",\n" : "", out);
        print_frame(ranking, ranking->frames[i], path, out);
    }
    fputs("]}\n", out);
    return 0;
}

static int print_ranked(const struct merged_profile *profile,
                        int (*print)(struct ranking *ranking, FILE *out), FILE *out)
{
    const size_t frame_count = profile->tree->names.count;
    JP_AUTO_FREE bool *matches = find_matches(profile->tree, profile->frames.search);
    JP_AUTO_FREE struct frame_sum *sums = calloc(frame_count + 1, sizeof(*sums));
    JP_AUTO_FREE uint32_t *frames = calloc(frame_count + 1, sizeof(*frames));
    if (!matches || !sums || !frames)
        return -ENOMEM;
    return print(
        &(struct ranking){.profile = profile, .matches = matches, .sums = sums, .frames = frames},
        out);
}

int print_top(const struct merged_profile *profile, FILE *out)
{
    return print_ranked(profile, print_tables, out);
}

int print_frames(const struct merged_profile *profile, FILE *out)
{
    return print_ranked(profile, print_as_json, out);
}

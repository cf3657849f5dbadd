#include "query/profile_formats.h"

#include "query/print.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* What a node's line carries: its own value, and that of the children that were trimmed. */
static uint64_t unlisted_value(const struct jp_call_tree *tree, const struct jp_call_node *node)
{
    uint64_t listed = 0;
    for (uint32_t number = node->first_child; number != JP_CALL_ROOT;) {
        const struct jp_call_node *child = jp_call_tree_node(tree, number);
        listed = jp_add_capped(listed, child->total);
        number = child->next_sibling;
    }
    return JP_MAX(node->total - listed, node->self);
}

int print_collapsed(const struct merged_profile *profile, FILE *out)
{
    const struct jp_call_tree *tree = profile->tree;
    JP_AUTO_BUFFER struct jp_buffer path = {0}; /* Each frame follows a semicolon. */
    for (struct jp_call_walk walk = {0}; jp_call_tree_step(tree, &walk) && !ferror(out);) {
        const struct jp_call_node *node = jp_call_tree_node(tree, walk.node);
        if (walk.leaving) {
            while (path.size > 0 && path.data[--path.size] != ';')
                continue;
            continue;
        }
        if (walk.node != JP_CALL_ROOT) {
            jp_buffer_puts(&path, ";");
            put_plain(&path, jp_call_tree_name(tree, node->frame), ";");
        }
        if (path.failed)
            return -ENOMEM;
        const uint64_t value = unlisted_value(tree, node);
        if (value > 0)
            fprintf(out, "%s %" PRIu64 "\n", path.size > 0 ? path.data + 1 : "[trimmed]", value);
    }
    return 0;
}

static const char *type_name(enum jp_frame_type type)
{
    switch (type) {
    case JP_FRAME_JAVA:
        return "java";
    case JP_FRAME_NATIVE:
        return "native";
    case JP_FRAME_JVM:
        return "jvm";
    case JP_FRAME_KERNEL:
        return "kernel";
    case JP_FRAME_CLASS:
        return "class";
    default:
        return "marker";
    }
}

int print_tree(const struct merged_profile *profile, FILE *out)
{
    const struct jp_call_tree *tree = profile->tree;
    fprintf(out,
            "{\"endTimestamp\":%" PRId64 ",\"unit\":\"%s\",\"total\":%" PRIu64
            ",\"trimmed\":%" PRIu64 ",\"data\":",
            profile->end_millis, profile->unit, jp_call_tree_node(tree, JP_CALL_ROOT)->total,
            tree->trimmed);
    for (struct jp_call_walk walk = {0}; jp_call_tree_step(tree, &walk) && !ferror(out);) {
        const struct jp_call_node *node = jp_call_tree_node(tree, walk.node);
        if (walk.leaving) {
            fputs(node->next_sibling != JP_CALL_ROOT ? "]}," : "]}", out);
            continue;
        }
        const bool is_root = walk.node == JP_CALL_ROOT;
        fputs("{\"name\":", out);
        print_json_string(out, is_root ? "root" : jp_call_tree_name(tree, node->frame));
        fprintf(out, ",\"type\":\"%s\",\"value\":%" PRIu64 ",\"children\":[",
                type_name(is_root ? JP_FRAME_MARKER : jp_call_tree_type(tree, node->frame)),
                node->total);
    }
    fputs("}\n", out);
    return 0;
}

struct frame_sum {
    uint64_t self;
    uint64_t total;
    uint32_t on_stack;
};

struct ranking {
    const struct merged_profile *profile;
    struct frame_sum *sums; /* By frame; all zero between tables. */
    uint32_t *frames;       /* Those with a sum. */
    size_t count;
};

/* A frame that recurses adds to its total only at its outermost call. */
static void sum_frames(struct ranking *ranking, uint32_t top)
{
    const struct jp_call_tree *tree = ranking->profile->tree;
    for (struct jp_call_walk walk = {.top = top}; jp_call_tree_step(tree, &walk);) {
        if (walk.node == top)
            continue;
        const struct jp_call_node *node = jp_call_tree_node(tree, walk.node);
        struct frame_sum *sum = &ranking->sums[node->frame];
        if (walk.leaving) {
            sum->on_stack--;
            continue;
        }
        if (sum->total == 0)
            ranking->frames[ranking->count++] = node->frame;
        sum->self = jp_add_capped(sum->self, node->self);
        if (sum->on_stack++ == 0)
            sum->total = jp_add_capped(sum->total, node->total);
    }
}

static int compare_frames(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    if (ranking->sums[a].self != ranking->sums[b].self)
        return ranking->sums[a].self > ranking->sums[b].self ? -1 : 1;
    if (ranking->sums[a].total != ranking->sums[b].total)
        return ranking->sums[a].total > ranking->sums[b].total ? -1 : 1;
    const struct jp_call_tree *tree = ranking->profile->tree;
    return strcmp(jp_call_tree_name(tree, a), jp_call_tree_name(tree, b));
}

static struct short_text format_value(const struct merged_profile *profile, uint64_t value)
{
    if (strcmp(profile->unit, "nanoseconds") == 0)
        return format_nanos((double)value);
    if (strcmp(profile->unit, "bytes") == 0)
        return format_bytes((double)value);
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%" PRIu64, value);
    return result;
}

static struct short_text format_share(const struct merged_profile *profile, uint64_t value)
{
    const uint64_t whole = jp_call_tree_node(profile->tree, JP_CALL_ROOT)->total;
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.1f%%", 100.0 * (double)value / (double)whole);
    return result;
}

static int print_ranking(struct ranking *ranking, uint32_t top, FILE *out)
{
    static const char *const headings[] = {"SELF", "SELF%", "TOTAL", "TOTAL%", "FRAME"};
    const struct merged_profile *profile = ranking->profile;
    ranking->count = 0;
    sum_frames(ranking, top);
    qsort_r(ranking->frames, ranking->count, sizeof(*ranking->frames), compare_frames, ranking);
    struct table table = {.column_count = JP_COUNT(headings), .alignment = "rrrrl"};
    for (size_t i = 0; i < JP_COUNT(headings); i++)
        table_add(&table, headings[i]);
    for (size_t i = 0; i < ranking->count; i++) {
        struct frame_sum *sum = &ranking->sums[ranking->frames[i]];
        table_add(&table, format_value(profile, sum->self).text);
        table_add(&table, format_share(profile, sum->self).text);
        table_add(&table, format_value(profile, sum->total).text);
        table_add(&table, format_share(profile, sum->total).text);
        table_add(&table, jp_call_tree_name(profile->tree, ranking->frames[i]));
        *sum = (struct frame_sum){0};
    }
    return table_finish(&table, out);
}

int print_top(const struct merged_profile *profile, FILE *out)
{
    const struct jp_call_tree *tree = profile->tree;
    const struct jp_call_node *root = jp_call_tree_node(tree, JP_CALL_ROOT);
    if (root->total == 0)
        return 0;
    JP_AUTO_FREE struct frame_sum *sums = calloc(tree->names.count, sizeof(*sums));
    JP_AUTO_FREE uint32_t *frames = calloc(tree->names.count, sizeof(*frames));
    if (!sums || !frames)
        return -ENOMEM;
    struct ranking ranking = {.profile = profile, .sums = sums, .frames = frames};
    if (!profile->grouped)
        return print_ranking(&ranking, JP_CALL_ROOT, out);
    int result = 0;
    for (uint32_t number = root->first_child; number != JP_CALL_ROOT && result == 0;) {
        const struct jp_call_node *group = jp_call_tree_node(tree, number);
        fputs(number == root->first_child ? "" : "\n", out);
        print_plain(out, jp_call_tree_name(tree, group->frame));
        fprintf(out, "  %s  %s\n", format_value(profile, group->total).text,
                format_share(profile, group->total).text);
        result = print_ranking(&ranking, number, out);
        number = group->next_sibling;
    }
    return result;
}

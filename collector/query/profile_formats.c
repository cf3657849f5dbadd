#include "query/profile_formats.h"

#include "query/print.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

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
        const uint64_t value = jp_call_tree_own_value(tree, walk.node);
        if (value > 0)
            fprintf(out, "%s %" PRIu64 "\n", path.size > 0 ? path.data + 1 : JP_TRIMMED_FRAME,
                    value);
    }
    return 0;
}

const char *frame_type_name(enum jp_frame_type type)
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

struct weights profile_weights(const struct merged_profile *profile, uint32_t node)
{
    if (profile->comparison)
        return profile->comparison->nodes[node];
    const struct jp_call_node *entry = jp_call_tree_node(profile->tree, node);
    return (struct weights){.self = entry->self, .total = entry->total};
}

uint64_t profile_scale(const struct merged_profile *profile, uint64_t base_weight)
{
    const struct comparison *sides = profile->comparison;
    if (!sides || sides->whole == 0 || sides->base_whole == 0)
        return base_weight;
    return (uint64_t)((unsigned __int128)base_weight * sides->whole / sides->base_whole);
}

bool frame_matches(const struct jp_call_tree *tree, uint32_t frame, const char *search)
{
    return !search || strcasestr(jp_call_tree_name(tree, frame), search);
}

bool *find_matches(const struct jp_call_tree *tree, const char *search)
{
    bool *matches = calloc(tree->names.count + 1, sizeof(*matches));
    for (uint32_t frame = 0; matches && frame < tree->names.count; frame++)
        matches[frame] = frame_matches(tree, frame, search);
    return matches;
}

/* The weight of a node's stacks that have a matching frame... */
struct matched {
    uint64_t within; /* ...at the node or below it. */
    uint64_t below;
};

static struct matched *sum_matched(const struct merged_profile *profile)
{
    const struct jp_call_tree *tree = profile->tree;
    JP_AUTO_FREE bool *matches = find_matches(tree, profile->frames.search);
    struct matched *sums = matches ? calloc(tree->nodes.count, sizeof(*sums)) : NULL;
    for (uint32_t number = tree->nodes.count - 1; sums && number > JP_CALL_ROOT; number--) {
        const struct jp_call_node *node = jp_call_tree_node(tree, number);
        struct matched *sum = &sums[number];
        sum->within = matches[node->frame] ? profile_weights(profile, number).total : sum->below;
        sums[node->parent].below = jp_add_capped(sums[node->parent].below, sum->within);
    }
    return sums;
}

static uint64_t hidden_weight(const struct merged_profile *profile, const struct matched *matched,
                              uint32_t number)
{
    /* Above the focus, siblings are left out and not trimmed. */
    if (!matched || number < profile->focus)
        return 0;
    uint64_t hidden = matched[number].below;
    for (uint32_t child = jp_call_tree_node(profile->tree, number)->first_child;
         child != JP_CALL_ROOT; child = jp_call_tree_node(profile->tree, child)->next_sibling)
        hidden -= JP_MIN(hidden, matched[child].within);
    return hidden;
}

static void print_trimmed(const struct merged_profile *profile, uint32_t number, FILE *out)
{
    const struct weights own = profile_weights(profile, number);
    uint64_t lost = own.total - own.self;
    uint64_t base_lost = own.base_total - own.base_self;
    for (uint32_t child = jp_call_tree_node(profile->tree, number)->first_child;
         child != JP_CALL_ROOT; child = jp_call_tree_node(profile->tree, child)->next_sibling) {
        const struct weights kept = profile_weights(profile, child);
        lost -= JP_MIN(lost, kept.total);
        base_lost -= JP_MIN(base_lost, kept.base_total);
    }
    if (lost > 0)
        fprintf(out, ",\"trimmed\":%" PRIu64, lost);
    if (base_lost > 0)
        fprintf(out, ",\"baseTrimmed\":%" PRIu64, profile_scale(profile, base_lost));
}

static void open_node(const struct merged_profile *profile, uint32_t number, uint64_t hidden,
                      FILE *out)
{
    const struct jp_call_tree *tree = profile->tree;
    const uint32_t frame = jp_call_tree_node(tree, number)->frame;
    const struct weights weights = profile_weights(profile, number);
    const bool is_root = number == JP_CALL_ROOT;
    fputs("{\"name\":", out);
    print_json_string(out, is_root ? "root" : jp_call_tree_name(tree, frame));
    fprintf(out, ",\"type\":\"%s\",\"value\":%" PRIu64,
            frame_type_name(is_root ? JP_FRAME_MARKER : jp_call_tree_type(tree, frame)),
            weights.total);
    if (profile->comparison)
        fprintf(out, ",\"base\":%" PRIu64, profile_scale(profile, weights.base_total));
    if (profile->marks_trimmed && number >= profile->focus)
        print_trimmed(profile, number, out);
    if (hidden > 0)
        fprintf(out, ",\"hidden\":%" PRIu64, hidden);
    fputs(",\"children\":[", out);
}

int print_tree(const struct merged_profile *profile, FILE *out)
{
    const struct jp_call_tree *tree = profile->tree;
    JP_AUTO_FREE struct matched *matched = profile->frames.search ? sum_matched(profile) : NULL;
    if (profile->frames.search && !matched)
        return -ENOMEM;
    fprintf(out,
            "{\"endTimestamp\":%" PRId64 ",\"unit\":\"%s\",\"total\":%" PRIu64
            ",\"trimmed\":%" PRIu64,
            profile->end_millis, profile->unit, profile_weights(profile, JP_CALL_ROOT).total,
            tree->trimmed);
    if (profile->comparison)
        fprintf(out, ",\"baseTotal\":%" PRIu64, profile->comparison->base_whole);
    if (matched)
        fprintf(out, ",\"matched\":%" PRIu64, matched[JP_CALL_ROOT].below);
    fputs(",\"data\":", out);
    for (struct jp_call_walk walk = {0}; jp_call_tree_step(tree, &walk) && !ferror(out);) {
        if (!walk.leaving)
            open_node(profile, walk.node, hidden_weight(profile, matched, walk.node), out);
        else if (jp_call_tree_node(tree, walk.node)->next_sibling != JP_CALL_ROOT)
            fputs("]},", out);
        else
            fputs("]}", out);
    }
    fputs("}\n", out);
    return 0;
}

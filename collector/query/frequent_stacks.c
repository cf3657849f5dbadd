#include "query/frequent_stacks.h"

#include "query/print.h"
#include "select/process.h"
#include "select/selection.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define GROUP_PREFIX "[process="

struct ranked_stack {
    uint64_t value;
    uint32_t leaf;
    uint32_t position; /* In the order of the frames' names. */
};

struct process_stacks {
    const struct merged_profile *profile;
    const json_t *summary; /* NULL for collapsed stacks. */
    uint32_t group;
    struct ranked_stack *stacks;
    uint32_t count;
};

static int index_summary(void *by_group, json_t *summary)
{
    JP_AUTO_BUFFER struct jp_buffer group = {0};
    jp_buffer_printf(&group, GROUP_PREFIX "%s]", filter_value("process", summary, NULL));
    if (group.failed)
        return -ENOMEM;
    return json_object_set_new(by_group, group.data, process_summary_brief(summary)) == 0 ? 0
                                                                                          : -ENOMEM;
}

static int compare_stacks(const void *left, const void *right)
{
    const struct ranked_stack *a = left;
    const struct ranked_stack *b = right;
    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* A stack that ties with the last one inside the limit has the same right to be listed. */
static void rank_stacks(struct process_stacks *process)
{
    const struct jp_call_tree *tree = process->profile->tree;
    struct ranked_stack *stacks = process->stacks;
    uint32_t count = 0;
    for (struct jp_call_walk walk = {.top = process->group}; jp_call_tree_step(tree, &walk);) {
        const uint64_t value = jp_call_tree_node(tree, walk.node)->self;
        if (!walk.leaving && value > 0) {
            stacks[count] = (struct ranked_stack){value, walk.node, count};
            count++;
        }
    }
    qsort(stacks, count, sizeof(*stacks), compare_stacks);
    uint32_t kept = JP_MIN(count, process->profile->frames.limit);
    while (kept > 0 && kept < count && stacks[kept].value == stacks[kept - 1].value)
        kept++;
    process->count = kept;
}

static void print_as_text(const struct process_stacks *process, FILE *out)
{
    const struct jp_call_tree *tree = process->profile->tree;
    const char *unit = process->profile->unit;
    const uint64_t total = jp_call_tree_node(tree, process->group)->total;
    if (process->summary) {
        print_plain(out, filter_value("service", process->summary, NULL));
        fputs(" on ", out);
        print_plain(out, filter_value("host", process->summary, NULL));
        if (jp_field_integer(process->summary, "pid") > 0)
            fprintf(out, ", pid %" PRId64, jp_field_integer(process->summary, "pid"));
        fputs(", process ", out);
        print_plain(out, filter_value("process", process->summary, NULL));
    } else {
        fputs("all stacks", out);
    }
    fprintf(out, ": %s\n", format_value(unit, total).text);
    for (uint32_t i = 0; i < process->count && !ferror(out); i++) {
        const struct ranked_stack *stack = &process->stacks[i];
        fprintf(out, "\n  %s  %s\n", format_share(stack->value, total).text,
                format_value(unit, stack->value).text);
        for (uint32_t at = stack->leaf; at != process->group;
             at = jp_call_tree_node(tree, at)->parent) {
            fputs("    ", out);
            print_plain(out, jp_call_tree_name(tree, jp_call_tree_node(tree, at)->frame));
            fputc('\n', out);
        }
    }
}

static void print_as_json(const struct process_stacks *process, FILE *out)
{
    const struct jp_call_tree *tree = process->profile->tree;
    fputs("{\"processUuid\":", out);
    print_json_string(out, filter_value("process", process->summary, NULL));
    fputs(",\"service\":", out);
    print_json_string(out, filter_value("service", process->summary, NULL));
    fputs(",\"host\":", out);
    print_json_string(out, filter_value("host", process->summary, NULL));
    if (jp_field_integer(process->summary, "pid") > 0)
        fprintf(out, ",\"pid\":%" PRId64, jp_field_integer(process->summary, "pid"));
    fprintf(out, ",\"unit\":\"%s\",\"total\":%" PRIu64 ",\"stacks\":[", process->profile->unit,
            jp_call_tree_node(tree, process->group)->total);
    for (uint32_t i = 0; i < process->count && !ferror(out); i++) {
        const struct ranked_stack *stack = &process->stacks[i];
        fputs(i > 0 ? ",{\"frames\":[" : "{\"frames\":[", out);
        for (uint32_t at = stack->leaf; at != process->group;
             at = jp_call_tree_node(tree, at)->parent) {
            fputs(at == stack->leaf ? "" : ",", out);
            print_json_string(out, jp_call_tree_name(tree, jp_call_tree_node(tree, at)->frame));
        }
        fprintf(out, "],\"value\":%" PRIu64 "}", stack->value);
    }
    fputs("]}", out);
}

int print_frequent_stacks(const struct query *query, struct source *source,
                          const struct merged_profile *profile, FILE *out, struct jp_error *error)
{
    const struct jp_call_tree *tree = profile->tree;
    json_auto_t *summaries = json_object();
    JP_AUTO_FREE struct ranked_stack *stacks = calloc(tree->nodes.count, sizeof(*stacks));
    if (!summaries || !stacks)
        return -ENOMEM;
    const int result =
        source->processes(source, &query->stacks.selection, index_summary, summaries, error);
    if (result != 0)
        return result;
    const bool as_json = query->format->id == FORMAT_STACKS_JSON;
    const uint32_t first = jp_call_tree_node(tree, JP_CALL_ROOT)->first_child;
    fputs(as_json ? "[" : "", out);
    for (uint32_t group = first; group != JP_CALL_ROOT;
         group = jp_call_tree_node(tree, group)->next_sibling) {
        const char *name = jp_call_tree_name(tree, jp_call_tree_node(tree, group)->frame);
        struct process_stacks process = {profile, json_object_get(summaries, name), group, stacks,
                                         0};
        rank_stacks(&process);
        if (group != first)
            fputs(as_json ? ",\n" : "\n", out);
        (as_json ? print_as_json : print_as_text)(&process, out);
    }
    fputs(as_json ? "]\n" : "", out);
    return 0;
}

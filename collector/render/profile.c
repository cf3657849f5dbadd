/* A profile or a diff as stacks, as a tree, and as lists of its heaviest frames and stacks. */
#include "query/calls.h"
#include "query/diff.h"
#include "query/flags.h"
#include "query/ranking.h"
#include "render/exports.h"
#include "render/json_writer.h"
#include "render/table.h"
#include "select/selection.h"
#include "support/message.h"
#include "support/units.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static int render_collapsed(const void *result, FILE *out, struct jp_error *error)
{
    const struct profile *profile = result;
    const struct jp_call_tree *tree = &profile->tree;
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

static const char *frame_type_name(enum jp_frame_type type)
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

/* The weight of a node's stacks that have a matching frame... */
struct matched {
    uint64_t within; /* ...at the node or below it. */
    uint64_t below;
};

static struct matched *sum_matched(const struct profile *profile)
{
    const struct jp_call_tree *tree = &profile->tree;
    JP_AUTO_FREE bool *matches = find_matches(profile, profile->search);
    struct matched *sums = matches ? calloc(tree->nodes.count, sizeof(*sums)) : NULL;
    for (uint32_t number = tree->nodes.count - 1; sums && number > JP_CALL_ROOT; number--) {
        const struct jp_call_node *node = jp_call_tree_node(tree, number);
        struct matched *sum = &sums[number];
        sum->within = matches[node->frame] ? profile_weights(profile, number).total : sum->below;
        sums[node->parent].below = jp_add_capped(sums[node->parent].below, sum->within);
    }
    if (sums)
        sums->within = jp_add_capped(sums->below, weigh_cut_matches(profile, matches));
    return sums;
}

static uint64_t hidden_weight(const struct profile *profile, const struct matched *matched,
                              uint32_t number)
{
    /* Above the focus, siblings are left out and not trimmed. */
    if (!matched || number < profile->focus)
        return 0;
    uint64_t hidden = matched[number].below;
    for (uint32_t child = jp_call_tree_node(&profile->tree, number)->first_child;
         child != JP_CALL_ROOT; child = jp_call_tree_node(&profile->tree, child)->next_sibling)
        hidden -= JP_MIN(hidden, matched[child].within);
    return hidden;
}

static void write_trimmed(struct json_writer *json, const struct profile *profile, uint32_t number)
{
    const struct weights own = profile_weights(profile, number);
    uint64_t lost = own.total - own.self;
    uint64_t base_lost = own.base_total - own.base_self;
    for (uint32_t child = jp_call_tree_node(&profile->tree, number)->first_child;
         child != JP_CALL_ROOT; child = jp_call_tree_node(&profile->tree, child)->next_sibling) {
        const struct weights kept = profile_weights(profile, child);
        lost -= JP_MIN(lost, kept.total);
        base_lost -= JP_MIN(base_lost, kept.base_total);
    }
    if (lost > 0)
        jw_unsigned(json, "trimmed", lost);
    if (base_lost > 0)
        jw_unsigned(json, "baseTrimmed", profile_scale(profile, base_lost));
}

/* Leaves the node's array of children open. */
static void begin_node(struct json_writer *json, const struct profile *profile, uint32_t number,
                       uint64_t hidden)
{
    const struct jp_call_tree *tree = &profile->tree;
    const uint32_t frame = jp_call_tree_node(tree, number)->frame;
    const struct weights weights = profile_weights(profile, number);
    const bool is_root = number == JP_CALL_ROOT;
    jw_string(json, "name", is_root ? "root" : jp_call_tree_name(tree, frame));
    jw_string(json, "type",
              frame_type_name(is_root ? JP_FRAME_MARKER : jp_call_tree_type(tree, frame)));
    jw_unsigned(json, "value", weights.total);
    if (profile->compared)
        jw_unsigned(json, "base", profile_scale(profile, weights.base_total));
    if ((profile->marks_trimmed || profile_pruned_frame(profile) != UINT32_MAX) &&
        number >= profile->focus)
        write_trimmed(json, profile, number);
    if (hidden > 0)
        jw_unsigned(json, "hidden", hidden);
    jw_array(json, "children");
}

static void write_bounds(struct json_writer *json, const struct profile *profile)
{
    if (profile->cuts.bound == 0 && profile->base_cuts.bound == 0)
        return;
    jw_unsigned(json, "bound", profile->cuts.bound);
    jw_unsigned(json, "pruned", profile->cuts.pruned);
    if (profile->compared) {
        jw_unsigned(json, "baseBound", profile->base_cuts.bound);
        jw_unsigned(json, "basePruned", profile->base_cuts.pruned);
    }
}

static void write_scale(struct json_writer *json, const struct profile *profile)
{
    if (!profile->compared || profile->scaling != SCALE_TIME)
        return;
    jw_unsigned(json, "durationMs", profile->measure);
    jw_unsigned(json, "baseDurationMs", profile->base_measure);
}

static int render_tree(const void *result, FILE *out, struct jp_error *error)
{
    const struct profile *profile = result;
    JP_AUTO_FREE struct matched *matched = profile->search ? sum_matched(profile) : NULL;
    if (profile->search && !matched)
        return -ENOMEM;
    struct json_writer json = {.out = out};
    jw_object(&json, NULL);
    jw_signed(&json, "endTimestamp", profile->end_millis);
    jw_string(&json, "unit", profile->unit);
    jw_unsigned(&json, "total", profile_weights(profile, JP_CALL_ROOT).total);
    jw_unsigned(&json, "trimmed", profile->tree.trimmed);
    if (profile->compared)
        jw_unsigned(&json, "baseTotal", profile->base_whole);
    if (matched)
        jw_unsigned(&json, "matched", matched[JP_CALL_ROOT].within);
    write_scale(&json, profile);
    write_bounds(&json, profile);
    for (struct jp_call_walk walk = {0};
         jp_call_tree_step(&profile->tree, &walk) && !ferror(out);) {
        if (walk.leaving) {
            jw_end_array(&json);
            jw_end_object(&json);
        } else {
            jw_object(&json, walk.node == JP_CALL_ROOT ? "data" : NULL);
            begin_node(&json, profile, walk.node, hidden_weight(profile, matched, walk.node));
        }
    }
    jw_end_object(&json);
    jw_finish(&json);
    return 0;
}

static void add_weight(struct table *table, const struct profile *profile, uint64_t value)
{
    const uint64_t whole = profile_weights(profile, JP_CALL_ROOT).total;
    table_add(table, format_value(profile->unit, value).text);
    table_add(table, format_share(value, whole).text);
}

/* The share before, the share now, and the step between them in percentage points. */
static void add_change(struct table *table, const struct profile *profile, uint64_t value,
                       uint64_t base)
{
    const double change = (double)value / (double)JP_MAX(profile->whole, 1) -
                          (double)base / (double)JP_MAX(profile->base_whole, 1);
    struct short_text points;
    snprintf(points.text, sizeof(points.text), "%+.1f", 100 * change);
    table_add(table, format_share(base, profile->base_whole).text);
    table_add(table, format_share(value, profile->whole).text);
    table_add(table, points.text);
}

/* With --scale time, for each second. */
static uint64_t amount_shown(const struct profile *profile, uint64_t weight, uint64_t millis)
{
    if (profile->scaling != SCALE_TIME || millis == 0)
        return weight;
    return (uint64_t)JP_MIN((unsigned __int128)weight * 1000 / millis, INT64_MAX);
}

/* A rate of a count is often below 1, so it has decimals. */
static void add_count_rates(struct table *table, const struct profile *profile, uint64_t value,
                            uint64_t base)
{
    const double before = 1000 * (double)base / (double)JP_MAX(profile->base_measure, 1);
    const double now = 1000 * (double)value / (double)JP_MAX(profile->measure, 1);
    const double rates[] = {before, now, now - before};
    for (size_t i = 0; i < JP_COUNT(rates); i++) {
        struct short_text text;
        snprintf(text.text, sizeof(text.text), i == 2 ? "%+.2f" : "%.2f", rates[i]);
        table_add(table, text.text);
    }
}

/* The amount before, the amount now, and their difference. */
static void add_difference(struct table *table, const struct profile *profile, uint64_t value,
                           uint64_t base)
{
    const char *unit = profile->unit;
    if (profile->scaling == SCALE_TIME && strcmp(unit, "nanoseconds") != 0 &&
        strcmp(unit, "bytes") != 0) {
        add_count_rates(table, profile, value, base);
        return;
    }
    const uint64_t before = amount_shown(profile, base, profile->base_measure);
    const uint64_t now = amount_shown(profile, value, profile->measure);
    table_add(table, format_value(unit, before).text);
    table_add(table, format_value(unit, now).text);
    table_add(table, format_difference(unit, before, now).text);
}

static void add_frame_columns(struct table *table, const struct profile *profile)
{
    if (!profile->compared)
        table_add_columns(table, "rrrr", "SELF", "SELF%", "TOTAL", "TOTAL%");
    else if (profile->scaling == SCALE_TOTAL)
        table_add_columns(table, "rrrrrr", "BASE-SELF%", "SELF%", "CHANGE", "BASE-TOTAL%", "TOTAL%",
                          "CHANGE");
    else if (profile->scaling == SCALE_TIME)
        table_add_columns(table, "rrrrrr", "BASE-SELF/S", "SELF/S", "CHANGE", "BASE-TOTAL/S",
                          "TOTAL/S", "CHANGE");
    else
        table_add_columns(table, "rrrrrr", "BASE-SELF", "SELF", "CHANGE", "BASE-TOTAL", "TOTAL",
                          "CHANGE");
    table_add_columns(table, "l", "FRAME");
}

static int print_frame_table(struct frame_ranking *ranking, uint32_t top, FILE *out)
{
    const struct profile *profile = ranking->profile;
    rank_frames(ranking, top);
    if (ranking->count == 0)
        return 0;
    struct table table = {0};
    add_frame_columns(&table, profile);
    for (size_t i = 0; i < ranking->shown; i++) {
        const struct weights *sum = &ranking->sums[ranking->frames[i]].weights;
        if (profile->compared && profile->scaling == SCALE_TOTAL) {
            add_change(&table, profile, sum->self, sum->base_self);
            add_change(&table, profile, sum->total, sum->base_total);
        } else if (profile->compared) {
            add_difference(&table, profile, sum->self, sum->base_self);
            add_difference(&table, profile, sum->total, sum->base_total);
        } else {
            add_weight(&table, profile, sum->self);
            add_weight(&table, profile, sum->total);
        }
        table_add(&table, jp_call_tree_name(&profile->tree, ranking->frames[i]));
    }
    return table_finish(&table, out);
}

static int render_top(const void *result, FILE *out, struct jp_error *error)
{
    const struct profile *profile = result;
    AUTO_RANKING struct frame_ranking ranking;
    if (frame_ranking_init(&ranking, profile) != 0)
        return -ENOMEM;
    const struct jp_call_tree *tree = &profile->tree;
    const uint32_t first = jp_call_tree_node(tree, JP_CALL_ROOT)->first_child;
    if (!profile->grouped)
        return print_frame_table(&ranking, JP_CALL_ROOT, out);
    int status = 0;
    for (uint32_t number = first; number != JP_CALL_ROOT && status == 0;) {
        const struct jp_call_node *group = jp_call_tree_node(tree, number);
        const uint64_t total = profile_weights(profile, number).total;
        fputs(number == first ? "" : "\n", out);
        print_plain(out, jp_call_tree_name(tree, group->frame));
        fprintf(out, "  %s  %s\n", format_value(profile->unit, total).text,
                format_share(total, profile_weights(profile, JP_CALL_ROOT).total).text);
        status = print_frame_table(&ranking, number, out);
        number = group->next_sibling;
    }
    return status;
}

/* `path` has room for the deepest stack. */
static void write_frame(struct json_writer *json, const struct frame_ranking *ranking,
                        uint32_t frame, uint32_t *path)
{
    const struct profile *profile = ranking->profile;
    const struct jp_call_tree *tree = &profile->tree;
    const struct weights *sum = &ranking->sums[frame].weights;
    jw_row(json);
    jw_string(json, "name", jp_call_tree_name(tree, frame));
    jw_string(json, "type", frame_type_name(jp_call_tree_type(tree, frame)));
    jw_unsigned(json, "self", sum->self);
    jw_unsigned(json, "total", sum->total);
    if (profile->compared) {
        jw_unsigned(json, "baseSelf", profile_scale(profile, sum->base_self));
        jw_unsigned(json, "baseTotal", profile_scale(profile, sum->base_total));
    }
    size_t length = 0;
    for (uint32_t at = ranking->sums[frame].heaviest; at != JP_CALL_ROOT;
         at = jp_call_tree_node(tree, at)->parent)
        path[length++] = jp_call_tree_node(tree, at)->frame;
    jw_array(json, "path");
    while (length-- > 0)
        jw_string(json, NULL, jp_call_tree_name(tree, path[length]));
    jw_end_array(json);
    jw_end_object(json);
}

static int render_frames(const void *result, FILE *out, struct jp_error *error)
{
    const struct profile *profile = result;
    AUTO_RANKING struct frame_ranking ranking;
    if (frame_ranking_init(&ranking, profile) != 0)
        return -ENOMEM;
    JP_AUTO_FREE uint32_t *path = calloc(profile->tree.nodes.count, sizeof(*path));
    if (!path)
        return -ENOMEM;
    rank_frames(&ranking, JP_CALL_ROOT);
    struct json_writer json = {.out = out};
    jw_object(&json, NULL);
    jw_string(&json, "unit", profile->unit);
    jw_unsigned(&json, "total", profile_weights(profile, JP_CALL_ROOT).total);
    if (profile->compared)
        jw_unsigned(&json, "baseTotal", profile_weights(profile, JP_CALL_ROOT).base_total);
    write_scale(&json, profile);
    write_bounds(&json, profile);
    jw_unsigned(&json, "count", ranking.count);
    jw_array(&json, "frames");
    for (size_t i = 0; i < ranking.shown && !ferror(out); i++)
        write_frame(&json, &ranking, ranking.frames[i], path);
    jw_end_array(&json);
    jw_end_object(&json);
    jw_finish(&json);
    return 0;
}

struct process_stacks {
    const struct profile *profile;
    const json_t *summary; /* NULL for collapsed stacks. */
    uint32_t group;
    struct ranked_stack *stacks;
    uint32_t count;
};

static void print_process_stacks(const struct process_stacks *process, FILE *out)
{
    const struct jp_call_tree *tree = &process->profile->tree;
    const char *unit = process->profile->unit;
    const uint64_t total = jp_call_tree_node(tree, process->group)->total;
    if (process->group != jp_call_tree_node(tree, JP_CALL_ROOT)->first_child)
        fputc('\n', out);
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

static void write_process_stacks(struct json_writer *json, const struct process_stacks *process)
{
    const struct jp_call_tree *tree = &process->profile->tree;
    jw_row(json);
    jw_string(json, "processUuid", filter_value("process", process->summary, NULL));
    jw_string(json, "service", filter_value("service", process->summary, NULL));
    jw_string(json, "host", filter_value("host", process->summary, NULL));
    if (jp_field_integer(process->summary, "pid") > 0)
        jw_signed(json, "pid", jp_field_integer(process->summary, "pid"));
    jw_string(json, "unit", process->profile->unit);
    jw_unsigned(json, "total", jp_call_tree_node(tree, process->group)->total);
    if (process->profile->cuts.bound > 0)
        jw_unsigned(json, "bound", process->profile->cuts.bound);
    jw_array(json, "stacks");
    for (uint32_t i = 0; i < process->count && !ferror(json->out); i++) {
        const struct ranked_stack *stack = &process->stacks[i];
        jw_object(json, NULL);
        jw_array(json, "frames");
        for (uint32_t at = stack->leaf; at != process->group;
             at = jp_call_tree_node(tree, at)->parent)
            jw_string(json, NULL, jp_call_tree_name(tree, jp_call_tree_node(tree, at)->frame));
        jw_end_array(json);
        jw_unsigned(json, "value", stack->value);
        jw_end_object(json);
    }
    jw_end_array(json);
    jw_end_object(json);
}

/* Lists each process's heaviest stacks: through `json`, or as text if that is NULL. */
static int list_stacks(const struct profile *profile, struct json_writer *json, FILE *out)
{
    const struct jp_call_tree *tree = &profile->tree;
    JP_AUTO_FREE struct ranked_stack *stacks = calloc(tree->nodes.count, sizeof(*stacks));
    if (!stacks)
        return -ENOMEM;
    for (uint32_t group = jp_call_tree_node(tree, JP_CALL_ROOT)->first_child; group != JP_CALL_ROOT;
         group = jp_call_tree_node(tree, group)->next_sibling) {
        const char *name = jp_call_tree_name(tree, jp_call_tree_node(tree, group)->frame);
        const struct process_stacks process = {profile, json_object_get(profile->summaries, name),
                                               group, stacks, rank_stacks(profile, group, stacks)};
        if (json)
            write_process_stacks(json, &process);
        else
            print_process_stacks(&process, out);
    }
    return 0;
}

static int render_stacks(const void *result, FILE *out, struct jp_error *error)
{
    return list_stacks(result, NULL, out);
}

static int render_stacks_json(const void *result, FILE *out, struct jp_error *error)
{
    struct json_writer json = {.out = out};
    jw_array(&json, NULL);
    const int status = list_stacks(result, &json, out);
    jw_end_array(&json);
    jw_finish(&json);
    return status;
}

static int parse_sort(const struct flag_use *use)
{
    const char *const from_self[] = {"self", "total", "name",
                                     use->query->type->has_baseline ? "change" : NULL, NULL};
    const int index = parse_choice("order", use->value, from_self, use->error);
    if (index >= 0)
        use->query->order = (enum frame_order)(ORDER_SELF + index);
    return JP_MIN(index, 0);
}

static int parse_scale(const struct flag_use *use)
{
    static const char *const names[] = {
        [SCALE_TOTAL] = "total", [SCALE_TIME] = "time", [SCALE_NONE] = "none", NULL};
    const int index = parse_choice("scale", use->value, names, use->error);
    if (index >= 0)
        use->query->scaling = (enum scaling)index;
    return JP_MIN(index, 0);
}

static const struct query_flag diff_flag_scale = {
    "scale", "SCALE", parse_scale,
    .help = "total (the default) compares shares, time rates, and none amounts"};
static const struct query_flag profile_flag_sort = {
    "sort", "ORDER", parse_sort, .help = "of frames: self (the default), total or name"};
static const struct query_flag diff_flag_sort = {
    "sort", "ORDER", parse_sort, .help = "change (the default), self, total or name"};

#define TREE_FLAGS                                                                        \
    &flag_by, &flag_state, &flag_slower_than, &flag_faster_than, &flag_depth, &flag_trim, \
        &flag_min_width, &flag_reverse, &flag_focus, &flag_search

const struct query_type profile_query = {
    .name = "profile",
    .summary = "show where CPU time, wall time, lock waits or allocations go",
    .record_type = "Profile",
    .reads_collapsed = true,
    .flags = FLAGS(&flag_kind, COMMON_FLAGS, TREE_FLAGS, &profile_flag_sort, &flag_limit,
                   &flag_lines, &flag_value, &flag_resolution, &flag_time_limit),
    .formats = FORMATS({"top", CONTENT_TEXT, render_top, .view = VIEW_FRAMES},
                       {"collapsed", CONTENT_TEXT, render_collapsed, .view = VIEW_STACKS},
                       {"tree", CONTENT_JSON, render_tree, .view = VIEW_TREE},
                       {"frames", CONTENT_JSON, render_frames, .view = VIEW_FRAMES},
                       {"stacks", CONTENT_TEXT, render_stacks, .view = VIEW_TOP_STACKS},
                       {"stacks-json", CONTENT_JSON, render_stacks_json, .view = VIEW_TOP_STACKS},
                       {"html", "text/html; charset=utf-8", export_html, .view = VIEW_REPORT,
                        .file_name = "jvmpulse.html"},
                       {"pprof", "application/octet-stream", export_pprof, .view = VIEW_EXPORT,
                        .file_name = "jvmpulse.pb.gz", .is_binary = true},
                       {"speedscope", CONTENT_JSON, export_speedscope, .view = VIEW_EXPORT,
                        .file_name = "jvmpulse.speedscope.json"}),
    .examples =
        EXAMPLES("http://127.0.0.1:4747 --where service=checkout --from 15m | head -20",
                 "run.jsonl --kind wall --state off_cpu --by thread",
                 "run.jsonl --kind wall --where 'endpoint=GET /order/{id}' --slower-than 200ms",
                 "run.jsonl --kind alloc --format collapsed --output alloc.txt",
                 "run.jsonl --format html --output report.html",
                 "run.jsonl --lines --format pprof --output cpu.pb.gz",
                 "run.jsonl --search hashmap --sort total --limit 10",
                 "run.jsonl --reverse --focus java.util.HashMap.resize --format collapsed",
                 "http://127.0.0.1:4747 --kind wall --format stacks --depth 5"),
    .prepare = profile_prepare,
    .run = profile_run,
    .result_size = sizeof(struct profile),
    .free_result = profile_free,
};

const struct query_type diff_query = {
    .name = "diff",
    .summary = "compare a profile with a baseline",
    .record_type = "Profile",
    .reads_collapsed = true,
    .has_baseline = true,
    .flags = FLAGS(&flag_kind, COMMON_FLAGS, &flag_base_where, &flag_base_from, &flag_base_to,
                   &diff_flag_scale, TREE_FLAGS, &diff_flag_sort, &flag_limit, &flag_lines,
                   &flag_value, &flag_resolution, &flag_time_limit),
    .formats = FORMATS({"top", CONTENT_TEXT, render_top, .view = VIEW_FRAMES},
                       {"tree", CONTENT_JSON, render_tree, .view = VIEW_TREE},
                       {"frames", CONTENT_JSON, render_frames, .view = VIEW_FRAMES}),
    .examples =
        EXAMPLES("after.jsonl before.jsonl --limit 20",
                 "http://127.0.0.1:4747 --from 15m --base-from 2h --base-to 1h --scale time",
                 "http://127.0.0.1:4747 --where executor=7 --base-where 'executor!=7'"),
    .prepare = profile_prepare,
    .run = diff_run,
    .result_size = sizeof(struct profile),
    .free_result = profile_free,
};

#include "query/growth.h"
#include "query/flags.h"
#include "render/json_writer.h"
#include "render/table.h"
#include "support/message.h"
#include "support/units.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#define SITES_WITH_STACKS 3
#define STACKS_PRINTED 2
#define TREND_WIDTH 16

static int64_t whole(double value)
{
    return fabs(value) < 0x1p63 ? llround(value) : value > 0 ? INT64_MAX : -INT64_MAX;
}

static const char *frame_name(const struct growth *growth, uint32_t frame)
{
    return jp_call_tree_name(&growth->tree, frame);
}

static const char *top_process(const struct growth *growth, const struct group_gain *group)
{
    return jp_intern_entry(&growth->levels.uuids, group->top_process);
}

/* Fills `frames`, innermost first, as far as the depth or the site. Returns whether there is more.
 */
static bool list_frames(const struct growth *growth, const struct site *site, uint32_t node,
                        struct jp_buffer *frames)
{
    bool has_site = false;
    frames->size = 0;
    for (uint32_t count = 0; node != JP_CALL_ROOT; count++) {
        if (growth->depth > 0 && count >= growth->depth && has_site)
            return true;
        const struct jp_call_node *entry = jp_call_tree_node(&growth->tree, node);
        jp_buffer_append(frames, &entry->frame, sizeof(entry->frame));
        has_site |= entry->frame == (site->caller == NO_FRAME ? site->frame : site->caller);
        node = entry->parent;
    }
    return false;
}

static void write_gain(struct json_writer *json, const struct gain *gain)
{
    jw_signed(json, "gain", whole(gain_amount(gain)));
    jw_signed(json, "start", whole(gain->start));
    jw_signed(json, "end", whole(gain->end));
}

static void write_group(struct json_writer *json, const struct group_gain *group,
                        const struct trend *trend)
{
    jw_string(json, "verdict", verdict_names[group->verdict]);
    write_gain(json, &group->sum);
    jw_signed(json, "sustained", whole(group_sustained(group)));
    jw_signed(json, "noise", whole(gain_noise(&group->sum)));
    jw_real(json, "gainPerSecond", group_gain_per_second(group));
    jw_unsigned(json, "processes", group->processes);
    jw_unsigned(json, "growingProcesses", group->growing_processes);
    jw_array(json, "trend");
    for (size_t i = 0; i < TREND_POINTS && group->processes > 0; i++)
        jw_signed(json, NULL, whole(trend->values[i]));
    jw_end_array(json);
}

static void write_site(struct json_writer *json, const struct growth *growth,
                       const struct growth_site *site, struct jp_buffer *frames)
{
    jw_row(json);
    jw_string(json, "site", frame_name(growth, site->site.frame));
    if (site->site.caller != NO_FRAME)
        jw_string(json, "caller", frame_name(growth, site->site.caller));
    if (site->is_rest)
        jw_bool(json, "otherCallers", true);
    write_group(json, &site->gain, &site->trend);
    jw_string(json, "processUuid", top_process(growth, &site->gain));
    jw_unsigned(json, "stackCount", site->stack_count);
    jw_array(json, "stacks");
    for (uint32_t i = 0; i < site->stacks_listed; i++) {
        jw_object(json, NULL);
        write_gain(json, &site->stacks[i].gain);
        list_frames(growth, &site->site, site->stacks[i].leaf, frames);
        jw_array(json, "frames");
        for (size_t at = JP_LENGTH(*frames, uint32_t); at-- > 0;)
            jw_string(json, NULL, frame_name(growth, JP_ITEMS(*frames, uint32_t)[at]));
        jw_end_array(json);
        jw_end_object(json);
    }
    jw_end_array(json);
    jw_end_object(json);
}

static int render_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct growth *growth = result;
    struct json_writer json = {.out = out};
    JP_AUTO_BUFFER struct jp_buffer frames = {0};
    jw_object(&json, NULL);
    jw_string(&json, "kind", growth->kind);
    jw_string(&json, "unit", growth->unit);
    if (growth->processes > 0) {
        jw_signed(&json, "startMillis", growth->first_millis);
        jw_signed(&json, "endMillis", growth->last_millis);
    }
    jw_unsigned(&json, "processes", growth->processes);
    jw_unsigned(&json, "unmeasuredProcesses", levels_count(&growth->levels) - growth->processes);
    jw_unsigned(&json, "profiles", growth->profiles);
    jw_object(&json, "total");
    write_group(&json, &growth->total, &growth->trend);
    jw_end_object(&json);
    jw_unsigned(&json, "omittedSites", growth->sites_omitted);
    jw_array(&json, "sites");
    for (uint32_t i = 0; i < growth->site_count && !ferror(out); i++)
        write_site(&json, growth, &growth->sites[i], &frames);
    jw_end_array(&json);
    jw_end_object(&json);
    jw_finish(&json);
    return frames.failed ? -ENOMEM : 0;
}

static struct short_text format_amount(const struct growth *growth, double value)
{
    return format_value(growth->unit, (uint64_t)whole(fabs(value)));
}

static struct short_text format_change(const struct growth *growth, double change, const char *per)
{
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%c%.30s%s", change < 0 ? '-' : '+',
             format_amount(growth, change).text, per);
    return result;
}

/* From nothing to the highest value. */
static struct short_text format_trend(const struct trend *trend)
{
    static const char heights[] = "_.-=*#";
    double top = 1;
    for (size_t i = 0; i < TREND_POINTS; i++)
        top = fmax(top, trend->values[i]);
    struct short_text result = {0};
    for (size_t i = 0; i < TREND_WIDTH; i++) {
        const double value = trend->values[i * (TREND_POINTS - 1) / (TREND_WIDTH - 1)];
        result.text[i] = heights[lround(value / top * (double)(strlen(heights) - 1))];
    }
    return result;
}

static const char *describe(const struct growth *growth, const struct growth_site *site,
                            struct jp_buffer *text)
{
    text->size = 0;
    jp_buffer_puts(text, frame_name(growth, site->site.frame));
    if (site->site.caller != NO_FRAME)
        jp_buffer_printf(text, " under %s", frame_name(growth, site->site.caller));
    else if (site->is_rest)
        jp_buffer_puts(text, " under other callers");
    return text->failed ? "" : text->data;
}

static int print_sites(const struct growth *growth, struct jp_buffer *text, FILE *out)
{
    struct table table = {0};
    table_add_columns(&table, "rlrrrrll", "#", "VERDICT", "GAIN", "START", "END", "RATE", "TREND",
                      "SITE");
    for (uint32_t i = 0; i < growth->site_count; i++) {
        const struct growth_site *site = &growth->sites[i];
        const struct gain *sum = &site->gain.sum;
        table_add_number(&table, i + 1);
        table_add(&table, verdict_names[site->gain.verdict]);
        table_add(&table, format_change(growth, gain_amount(sum), "").text);
        table_add(&table, format_amount(growth, sum->start).text);
        table_add(&table, format_amount(growth, sum->end).text);
        table_add(&table,
                  site->gain.verdict == VERDICT_GROWING
                      ? format_change(growth, 3600 * group_gain_per_second(&site->gain), "/h").text
                      : NULL);
        table_add(&table, format_trend(&site->trend).text);
        table_add(&table, describe(growth, site, text));
    }
    return table_finish(&table, out);
}

static void print_stacks(const struct growth *growth, uint32_t index, struct jp_buffer *scratch,
                         FILE *out)
{
    const struct growth_site *site = &growth->sites[index];
    fprintf(out, "\n#%" PRIu32 "  ", index + 1);
    print_plain(out, describe(growth, site, scratch));
    fputs(site->gain.processes > 1 ? "\n  most in process " : "\n  process ", out);
    print_plain(out, top_process(growth, &site->gain));
    fputc('\n', out);
    const uint32_t printed = JP_MIN(site->stacks_listed, STACKS_PRINTED);
    for (uint32_t i = 0; i < printed; i++) {
        const struct growth_stack *stack = &site->stacks[i];
        fprintf(out, "  %s", format_change(growth, gain_amount(&stack->gain), "").text);
        const bool goes_on = list_frames(growth, &site->site, stack->leaf, scratch);
        for (size_t at = 0; at < JP_LENGTH(*scratch, uint32_t); at++) {
            fputs("\n      ", out);
            print_plain(out, frame_name(growth, JP_ITEMS(*scratch, uint32_t)[at]));
        }
        fputs(goes_on ? "\n      ...\n" : "\n", out);
    }
    if (site->stack_count > printed)
        fprintf(out, "  other stacks that gained: %" PRIu32 "\n", site->stack_count - printed);
}

static int render_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct growth *growth = result;
    if (growth->site_count == 0)
        return 0;
    print_plain(out, growth->kind);
    fprintf(out, " went from %s to %s in %" PRIu32 " process%s, between %s and %s\n\n",
            format_amount(growth, growth->total.sum.start).text,
            format_amount(growth, growth->total.sum.end).text, growth->processes,
            growth->processes == 1 ? "" : "es", format_time(growth->first_millis).text,
            format_time(growth->last_millis).text);
    JP_AUTO_BUFFER struct jp_buffer scratch = {0};
    const int status = print_sites(growth, &scratch, out);
    for (uint32_t i = 0; status == 0 && i < JP_MIN(growth->site_count, SITES_WITH_STACKS); i++) {
        if (i == 0 || growth->sites[i].gain.verdict != VERDICT_UNCLEAR)
            print_stacks(growth, i, &scratch, out);
    }
    return scratch.failed ? -ENOMEM : status;
}

static int parse_own(const struct flag_use *use)
{
    jp_buffer_append(&use->query->own, use->value, strlen(use->value) + 1);
    return use->query->own.failed ? -ENOMEM : 0;
}

static void put_level_help(struct jp_buffer *out)
{
    for (const struct jp_kind *kind = jp_kinds; kind->name; kind++) {
        if (kind == &jp_kinds[JP_KIND_LIVE])
            jp_buffer_printf(out, "%s (the default)", kind->name);
        else if (kind->is_level)
            jp_buffer_printf(out, " or %s", kind->name);
    }
}

static const struct query_flag growth_flag_kind = {"kind", "KIND", parse_kind,
                                                   .put_help = put_level_help};
static const struct query_flag growth_flag_own = {
    "own", "PREFIX", parse_own, .help = "blame frames that start with this; repeatable"};
static const struct query_flag growth_flag_limit = {
    "limit", "N", parse_count, FIELD(uint32_t, limit),
    .help = "list the first N sites (default 10; 50 in JSON)"};
static const struct query_flag growth_flag_depth = {
    "depth", "N", parse_count, FIELD(uint32_t, stacks.depth),
    .help = "show the innermost N frames (default 10; all in JSON)"};

const struct query_type growth_query = {
    .name = "growth",
    .summary = "rank allocation sites by the memory that they have gained, to find a leak",
    .record_type = "Profile",
    .flags = FLAGS(&growth_flag_kind, COMMON_FLAGS, &growth_flag_own, &growth_flag_limit,
                   &growth_flag_depth, &flag_time_limit),
    .formats = FORMATS({"table", CONTENT_TEXT, render_table, .view = GROWTH_TO_READ},
                       {"json", CONTENT_JSON, render_json, .view = GROWTH_TO_PROCESS}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --where service=checkout --from 6h",
                         "run.jsonl --own com.shop. --format json"),
    .prepare = growth_prepare,
    .run = growth_run,
    .result_size = sizeof(struct growth),
    .free_result = growth_free,
};

#include "query/slow.h"
#include "jvmpulse/model/calls.h"
#include "query/calls.h"
#include "query/flags.h"
#include "render/json_writer.h"
#include "render/table.h"
#include "support/message.h"
#include "support/units.h"

#include <errno.h>

#define STACKS_PRINTED 3

/* The stacks of one call. Start with zeros, and take the calls in turn. */
struct stack_range {
    size_t first;
    size_t end;
};

static const struct jp_sample *stack_at(const struct slow *slow, size_t index)
{
    return &JP_ITEMS(slow->list.stacks, struct slow_stack)[index].sample;
}

static void advance(const struct slow *slow, size_t call, struct stack_range *range)
{
    const struct jp_buffer *stacks = &slow->list.stacks;
    range->first = range->end;
    while (range->end < JP_LENGTH(*stacks, struct slow_stack) &&
           JP_ITEMS(*stacks, struct slow_stack)[range->end].call == call)
        range->end++;
}

/* Fills `names` with pointers, innermost first. Returns whether the stack goes on. */
static bool list_frames(const struct slow *slow, uint32_t node, struct jp_buffer *names)
{
    const struct jp_block *block = &slow->list.block;
    const char *name = JP_NO_STACK_FRAME;
    names->size = 0;
    if (node == JP_BLOCK_ROOT)
        jp_buffer_append(names, &name, sizeof(const char *));
    for (uint32_t count = 0; node != JP_BLOCK_ROOT && (slow->depth == 0 || count < slow->depth);
         count++, node = jp_block_node(block, node)->parent) {
        name = jp_block_frame_name(block, jp_block_node(block, node)->frame);
        jp_buffer_append(names, &name, sizeof(const char *));
    }
    return node != JP_BLOCK_ROOT;
}

static uint64_t nanos_of(const json_t *object)
{
    return (uint64_t)JP_MAX(jp_field_integer(object, "durationNanos"), 0);
}

static void write_if_known(struct json_writer *json, const char *key, const char *text)
{
    if (text)
        jw_string(json, key, text);
}

static void write_span(struct json_writer *json, const json_t *object)
{
    jw_signed(json, "startMillis", jp_field_integer(object, "startMillis"));
    jw_literal(json, "durationMs", format_exact_millis(nanos_of(object)).text);
}

static void write_call(struct json_writer *json, const json_t *call)
{
    static const char *const texts[] = {JP_LABEL_ENDPOINT, JP_LABEL_CALL, "thread",
                                        "processUuid",     "service",     "traceId"};
    write_span(json, call);
    for (size_t i = 0; i < JP_COUNT(texts); i++)
        write_if_known(json, texts[i], jp_field_text(call, texts[i]));
    jw_bool(json, "thrown", json_is_true(json_object_get(call, "thrown")));
    jw_array(json, "pauses");
    size_t index;
    const json_t *pause;
    json_array_foreach (json_object_get(call, "pauses"), index, pause) {
        jw_object(json, NULL);
        write_span(json, pause);
        write_if_known(json, "cause", jp_field_text(pause, "cause"));
        jw_end_object(json);
    }
    jw_end_array(json);
}

static void write_stack(struct json_writer *json, const struct slow *slow,
                        const struct jp_sample *stack, struct jp_buffer *names)
{
    const struct jp_labels labels = jp_block_labels(&slow->list.block, stack->label_set);
    list_frames(slow, stack->node, names);
    jw_object(json, NULL);
    jw_array(json, "frames");
    for (size_t i = JP_LENGTH(*names, const char *); i-- > 0;)
        jw_string(json, NULL, JP_ITEMS(*names, const char *)[i]);
    jw_end_array(json);
    write_if_known(json, "state", jp_labels_get(labels, "state"));
    write_if_known(json, JP_LABEL_PEER, jp_labels_get(labels, JP_LABEL_PEER));
    jw_literal(json, "durationMs", format_exact_millis(stack->weight).text);
    jw_end_object(json);
}

static int render_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct slow *slow = result;
    struct json_writer json = {.out = out};
    JP_AUTO_BUFFER struct jp_buffer names = {0};
    struct stack_range range = {0};
    jw_array(&json, NULL);
    for (size_t i = 0; i < json_array_size(slow->list.calls); i++) {
        jw_row(&json);
        write_call(&json, json_array_get(slow->list.calls, i));
        advance(slow, i, &range);
        jw_array(&json, "stacks");
        for (size_t at = range.first; at < range.end && !ferror(out); at++)
            write_stack(&json, slow, stack_at(slow, at), &names);
        jw_end_array(&json);
        jw_end_object(&json);
    }
    jw_end_array(&json);
    jw_finish(&json);
    return names.failed ? -ENOMEM : 0;
}

static const char *describe(const json_t *call, struct jp_buffer *text)
{
    const char *method = jp_field_text(call, JP_LABEL_CALL);
    const char *endpoint = jp_field_text(call, JP_LABEL_ENDPOINT);
    text->size = 0;
    jp_buffer_printf(text, "%s%s%s%s", method ? method : "", method && endpoint ? " in " : "",
                     endpoint ? endpoint : "",
                     json_is_true(json_object_get(call, "thrown")) ? " (threw)" : "");
    return text->failed ? "" : text->data;
}

static int print_list(const json_t *calls, struct jp_buffer *text, FILE *out)
{
    struct table table = {0};
    table_add_columns(&table, "rlrrll", "#", "START", "DURATION", "PAUSES", "SERVICE", "CALL");
    for (size_t i = 0; i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        const json_t *pauses = json_object_get(call, "pauses");
        uint64_t paused = 0;
        for (size_t at = 0; at < json_array_size(pauses); at++)
            paused = jp_add_capped(paused, nanos_of(json_array_get(pauses, at)));
        table_add_number(&table, i + 1);
        table_add(&table, format_time_millis(jp_field_integer(call, "startMillis")).text);
        table_add(&table, format_nanos((double)nanos_of(call)).text);
        table_add(&table, paused > 0 ? format_nanos((double)paused).text : NULL);
        table_add(&table, jp_field_text(call, "service"));
        table_add(&table, describe(call, text));
    }
    return table_finish(&table, out);
}

static void print_if_known(FILE *out, const char *lead, const char *text)
{
    if (text) {
        fputs(lead, out);
        print_plain(out, text);
    }
}

static void print_call(size_t index, const json_t *call, struct jp_buffer *text, FILE *out)
{
    fprintf(out, "\n#%zu  %s", index + 1, format_nanos((double)nanos_of(call)).text);
    print_if_known(out, "  ", describe(call, text));
    print_if_known(out, "\n  process ", jp_field_text(call, "processUuid"));
    print_if_known(out, ", thread ", jp_field_text(call, "thread"));
    print_if_known(out, "\n  trace ", jp_field_text(call, "traceId"));
    const json_t *pause;
    json_array_foreach (json_object_get(call, "pauses"), index, pause) {
        fprintf(out, "\n  pause of %s at %s", format_nanos((double)nanos_of(pause)).text,
                format_time_millis(jp_field_integer(pause, "startMillis")).text);
        print_if_known(out, ": ", jp_field_text(pause, "cause"));
    }
    fputc('\n', out);
}

static void print_stacks(const struct slow *slow, struct stack_range range, struct jp_buffer *names,
                         FILE *out)
{
    const size_t end = JP_MIN(range.end, range.first + STACKS_PRINTED);
    for (size_t at = range.first; at < end; at++) {
        const struct jp_sample *stack = stack_at(slow, at);
        const struct jp_labels labels = jp_block_labels(&slow->list.block, stack->label_set);
        fprintf(out, "  %s", format_nanos((double)stack->weight).text);
        print_if_known(out, "  ", jp_labels_get(labels, "state"));
        print_if_known(out, "  peer=", jp_labels_get(labels, JP_LABEL_PEER));
        const bool goes_on = list_frames(slow, stack->node, names);
        for (size_t i = 0; i < JP_LENGTH(*names, const char *); i++)
            print_if_known(out, "\n      ", JP_ITEMS(*names, const char *)[i]);
        fputs(goes_on ? "\n      ...\n" : "\n", out);
    }
    uint64_t rest = 0;
    for (size_t at = end; at < range.end; at++)
        rest = jp_add_capped(rest, stack_at(slow, at)->weight);
    if (rest > 0)
        fprintf(out, "  %s  in other stacks\n", format_nanos((double)rest).text);
    if (range.first == range.end)
        fputs("  no wall sample was taken in this call\n", out);
}

static int render_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct slow *slow = result;
    const json_t *calls = slow->list.calls;
    JP_AUTO_BUFFER struct jp_buffer scratch = {0};
    const int status = json_array_size(calls) > 0 ? print_list(calls, &scratch, out) : 0;
    struct stack_range range = {0};
    for (size_t i = 0; status == 0 && i < json_array_size(calls) && !ferror(out); i++) {
        advance(slow, i, &range);
        print_call(i, json_array_get(calls, i), &scratch, out);
        print_stacks(slow, range, &scratch, out);
    }
    return scratch.failed ? -ENOMEM : status;
}

static const struct query_flag slow_flag_limit = {
    "limit", "N", parse_count, FIELD(uint32_t, limit),
    .help = "list the N slowest calls (default 20; 100 in JSON)"};
static const struct query_flag slow_flag_depth = {
    "depth", "N", parse_count, FIELD(uint32_t, stacks.depth),
    .help = "show the innermost N frames (default 10; all in JSON)"};

const struct query_type slow_query = {
    .name = "slow",
    .summary = "list the slowest single requests and timed calls, with their stacks",
    .record_type = SLOW_CALLS_TYPE,
    .flags = FLAGS(COMMON_FLAGS, &flag_slower_than, &flag_faster_than, &slow_flag_limit,
                   &slow_flag_depth, &flag_resolution, &flag_time_limit),
    .keys = KEYS(JP_LABEL_ENDPOINT, JP_LABEL_CALL, "thread"),
    .formats = FORMATS({"table", CONTENT_TEXT, render_table, .view = SLOW_TO_READ},
                       {"json", CONTENT_JSON, render_json, .view = SLOW_TO_PROCESS}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --where service=checkout --from 1h --limit 5",
                         "run.jsonl --where 'endpoint=GET /order/{id}' --slower-than 200ms",
                         "run.jsonl --where call=Dao.find --format json"),
    .prepare = slow_prepare,
    .run = slow_run,
    .result_size = sizeof(struct slow),
    .free_result = slow_free,
    .explain_empty = slow_explain_empty,
};

#include "rollup/slow_calls.h"

#include "select/durations.h"
#include "select/query_limits.h"

#include <errno.h>

/* An agent lists this many of each name, unless its list is full. */
#define AGENT_CALLS_OF_EACH_NAME 3
#define AGENT_MOST_CALLS 100
#define MAX_OMITTED_NAMES 2000
#define MAX_ROLLUP_STACKS 50 /* Of one call. */

/* A record that listed calls come from. Its stacks are decoded only if one of them stays. */
struct origin {
    json_t *record;
    size_t references;
    size_t bytes;
    bool is_copied;
};

struct entry {
    int64_t nanos;
    int64_t start_millis;
    json_t *call;
    struct origin *origin;
    uint32_t index; /* In the origin. */
};

static void release(struct slow_list *list, struct origin *origin)
{
    if (--origin->references > 0)
        return;
    if (list->limits)
        list->limits->held_bytes -= origin->bytes;
    json_decref(origin->record);
    free(origin);
}

/* NULL when memory runs out. */
static const char *name_of(const json_t *call, struct jp_buffer *scratch)
{
    const char *key = jp_field_text(call, JP_LABEL_CALL) ? JP_LABEL_CALL : JP_LABEL_ENDPOINT;
    const char *value = jp_field_text(call, key);
    scratch->size = 0;
    jp_buffer_printf(scratch, "%s=%s", key, value ? value : "");
    return scratch->failed ? NULL : scratch->data;
}

/* These two return 0 or -1. */
static int set_number(json_t *numbers, const char *name, int64_t number)
{
    return json_object_set_new_nocheck(numbers, name, json_integer(number));
}

static int note_omitted(struct slow_list *list, const char *name, int64_t nanos)
{
    if (!list->omitted)
        list->omitted = json_object();
    if (!name || !list->omitted)
        return -1;
    if (json_object_size(list->omitted) >= MAX_OMITTED_NAMES &&
        !json_object_get(list->omitted, name))
        name = "";
    return nanos > jp_field_integer(list->omitted, name) ? set_number(list->omitted, name, nanos)
                                                         : 0;
}

/*
 * An agent tells only of the longest call that it left out. But none was slower than the first
 * three of its name that are listed, and a name with fewer than its due has lost none.
 */
static int note_agents_omissions(struct slow_list *list, const json_t *record)
{
    const int64_t longest = jp_field_integer(record, "longestOmittedNanos");
    const json_t *calls = json_object_get(record, "calls");
    json_auto_t *counts = json_object();
    json_auto_t *bounds = json_object();
    JP_AUTO_BUFFER struct jp_buffer scratch = {0};
    int failed = 0;
    for (size_t i = 0; longest > 0 && !failed && i < json_array_size(calls); i++) {
        const json_t *call = json_array_get(calls, i);
        const char *name = name_of(call, &scratch);
        const int64_t count = jp_field_integer(counts, name);
        const int64_t bound = count > 0 ? jp_field_integer(bounds, name) : longest;
        if (count < AGENT_CALLS_OF_EACH_NAME)
            failed =
                set_number(counts, name, count + 1) |
                set_number(bounds, name, JP_MIN(bound, jp_field_integer(call, "durationNanos")));
    }
    bool is_explained = false;
    const char *name;
    json_t *bound;
    json_object_foreach (bounds, name, bound) {
        if (jp_field_integer(counts, name) < AGENT_CALLS_OF_EACH_NAME)
            continue;
        failed |= note_omitted(list, name, json_integer_value(bound));
        is_explained |= json_integer_value(bound) == longest;
    }
    if (!is_explained || json_array_size(calls) >= AGENT_MOST_CALLS)
        failed |= note_omitted(list, "", longest);
    return failed;
}

static int note_rollups_omissions(struct slow_list *list, const json_t *record)
{
    int failed = 0;
    const char *name;
    json_t *bound;
    json_object_foreach (json_object_get(record, "omittedNanos"), name, bound)
        failed |= note_omitted(list, name, json_integer_value(bound));
    return failed;
}

static const char *process_of(const struct entry *entry)
{
    const char *uuid = jp_field_text(entry->origin->record, "processUuid");
    uuid = uuid && *uuid ? uuid : jp_field_text(entry->call, "processUuid");
    return uuid ? uuid : "";
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    if (a->nanos != b->nanos)
        return JP_COMPARE(b->nanos, a->nanos);
    if (a->start_millis != b->start_millis)
        return JP_COMPARE(a->start_millis, b->start_millis);
    const int order = strcmp(process_of(a), process_of(b));
    return order != 0 ? order : JP_COMPARE(a->index, b->index);
}

/* Sorts the entries, and drops those that the list has no room for. */
static int trim(struct slow_list *list)
{
    JP_SORT(list->entries, struct entry, compare_entries);
    struct entry *entries = JP_ITEMS(list->entries, struct entry);
    json_auto_t *counts = json_object();
    JP_AUTO_BUFFER struct jp_buffer scratch = {0};
    size_t kept = 0;
    int failed = 0;
    for (size_t i = 0; i < JP_LENGTH(list->entries, struct entry); i++) {
        const char *name = name_of(entries[i].call, &scratch);
        const int64_t count = jp_field_integer(counts, name);
        if (kept < list->slowest || (kept < list->most && (size_t)count < list->of_each_name)) {
            failed |= set_number(counts, name, count + 1);
            entries[kept++] = entries[i];
        } else {
            failed |= note_omitted(list, name, entries[i].nanos);
            release(list, entries[i].origin);
        }
    }
    list->entries.size = kept * sizeof(*entries);
    return failed || list->entries.failed ? -ENOMEM : 0;
}

static size_t estimate_bytes(const json_t *record)
{
    const size_t frame_bytes = 200;
    const size_t object_bytes = 1000;
    return json_string_length(json_object_get(record, "nodes")) +
           json_string_length(json_object_get(record, "samples")) +
           json_array_size(json_object_get(record, "frames")) * frame_bytes +
           (json_array_size(json_object_get(record, "calls")) +
            json_array_size(json_object_get(record, "labelSets"))) *
               object_bytes;
}

int slow_list_add(struct slow_list *list, json_t *record, bool is_rollup)
{
    if ((is_rollup ? note_rollups_omissions : note_agents_omissions)(list, record) != 0)
        return -ENOMEM;
    struct origin *origin = malloc(sizeof(*origin));
    if (!origin)
        return -ENOMEM;
    *origin = (struct origin){json_incref(record), 1, estimate_bytes(record), false};
    const int result = list->limits ? query_limits_hold(list->limits, origin->bytes) : 0;
    size_t index;
    json_t *call;
    json_array_foreach (json_object_get(record, "calls"), index, call) {
        const struct entry entry = {jp_field_integer(call, "durationNanos"),
                                    jp_field_integer(call, "startMillis"), call, origin,
                                    (uint32_t)index};
        if (entry.nanos <= 0 || (list->wants && !list->wants(list->context, call)))
            continue;
        jp_buffer_append(&list->entries, &entry, sizeof(entry));
        origin->references += !list->entries.failed;
    }
    release(list, origin);
    const bool is_full = JP_LENGTH(list->entries, struct entry) > 2 * list->most;
    return result == 0 && is_full ? trim(list) : result;
}

static uint32_t add_labels(struct jp_block *block, uint32_t call, struct jp_labels from)
{
    char index[16];
    (void)snprintf(index, sizeof(index), "%u", call);
    struct jp_label labels[] = {{JP_LABEL_SLOW_CALL, index}, {0}, {0}};
    static const char *const keys[] = {"state", JP_LABEL_PEER};
    size_t count = 1;
    for (size_t i = 0; i < JP_COUNT(keys); i++) {
        if (jp_labels_get(from, keys[i]))
            labels[count++] = (struct jp_label){keys[i], jp_labels_get(from, keys[i])};
    }
    return jp_block_add_labels(block, labels, count);
}

/* Negative for a sample that names none. */
static int64_t call_of(const struct jp_block *block, const struct jp_sample *sample)
{
    const char *index =
        jp_labels_get(jp_block_labels(block, sample->label_set), JP_LABEL_SLOW_CALL);
    return index ? duration_parse(index) : -1;
}

/* Adds the stacks of the listed calls that come from this record. */
static int copy_origin(const struct slow_list *list, struct origin *origin, struct jp_block *out)
{
    origin->is_copied = true;
    JP_AUTO_BLOCK struct jp_block block = {0};
    struct jp_error ignored;
    const int result = jp_block_from_json(origin->record, &block, &ignored);
    /* Its calls count even if it has no stacks that this version can read. */
    if (result != 0)
        return result == -ENOMEM ? result : 0;
    const size_t count = json_array_size(json_object_get(origin->record, "calls"));
    JP_AUTO_FREE uint32_t *ranks = calloc(count, sizeof(*ranks)); /* Each plus one. */
    JP_AUTO_COPIER struct jp_stack_copier copier = {.from = &block, .to = out};
    if (!ranks)
        return -ENOMEM;
    for (uint32_t i = 0; i < JP_LENGTH(list->entries, struct entry); i++) {
        const struct entry *entry = JP_ITEMS(list->entries, struct entry) + i;
        if (entry->origin == origin)
            ranks[entry->index] = i + 1;
    }
    for (size_t i = 0; i < block.samples.count; i++) {
        struct jp_sample sample = *jp_block_sample(&block, i);
        const int64_t call = call_of(&block, &sample);
        if (call < 0 || (size_t)call >= count || ranks[call] == 0)
            continue;
        sample.node = jp_copy_stack(&copier, sample.node);
        sample.label_set =
            add_labels(out, ranks[call] - 1, jp_block_labels(&block, sample.label_set));
        jp_block_add_sample(out, sample);
    }
    return list->limits ? query_limits_check_time(list->limits) : 0;
}

static int compare_stacks(const void *left, const void *right)
{
    const struct slow_stack *a = left;
    const struct slow_stack *b = right;
    if (a->call != b->call)
        return JP_COMPARE(a->call, b->call);
    if (a->sample.weight != b->sample.weight)
        return JP_COMPARE(b->sample.weight, a->sample.weight);
    return a->sample.node != b->sample.node ? JP_COMPARE(a->sample.node, b->sample.node)
                                            : JP_COMPARE(a->sample.label_set, b->sample.label_set);
}

/* A rollup of several services has no service of its own, but its calls have. */
static json_t *describe(const struct entry *entry)
{
    json_auto_t *call = json_copy(entry->call);
    json_t *service = json_object_get(entry->origin->record, "service");
    const int failed = json_object_set_new(call, "processUuid", json_string(process_of(entry))) |
                       (service ? json_object_set(call, "service", service) : 0);
    return failed ? NULL : json_incref(call);
}

int slow_list_finish(struct slow_list *list, struct slow_calls *out)
{
    out->calls = json_array();
    jp_block_init(&out->block, &jp_kinds[JP_KIND_WALL]);
    int result = out->calls ? trim(list) : -ENOMEM;
    for (size_t i = 0; result == 0 && i < JP_LENGTH(list->entries, struct entry); i++) {
        const struct entry *entry = JP_ITEMS(list->entries, struct entry) + i;
        if (json_array_append_new(out->calls, describe(entry)) != 0)
            return -ENOMEM;
        result = entry->origin->is_copied ? 0 : copy_origin(list, entry->origin, &out->block);
    }
    if (jp_block_failed(&out->block))
        return -ENOMEM;
    for (size_t i = 0; i < out->block.samples.count; i++) {
        const struct jp_sample *sample = jp_block_sample(&out->block, i);
        const struct slow_stack stack = {(uint32_t)call_of(&out->block, sample), *sample};
        jp_buffer_append(&out->stacks, &stack, sizeof(stack));
    }
    JP_SORT(out->stacks, struct slow_stack, compare_stacks);
    return out->stacks.failed ? -ENOMEM : result;
}

/* The lighter stacks of a call become one, of the frame JP_PRUNED_FRAME. */
static int write_heaviest(const struct slow_calls *calls, json_t *record)
{
    JP_AUTO_BLOCK struct jp_block block;
    jp_block_init(&block, &calls->block.kind);
    JP_AUTO_COPIER struct jp_stack_copier copier = {.from = &calls->block, .to = &block};
    const struct slow_stack *stacks = JP_ITEMS(calls->stacks, struct slow_stack);
    for (size_t i = 0; i < JP_LENGTH(calls->stacks, struct slow_stack); i++) {
        struct jp_sample sample = stacks[i].sample;
        struct jp_labels labels = jp_block_labels(&calls->block, sample.label_set);
        if (i >= MAX_ROLLUP_STACKS && stacks[i - MAX_ROLLUP_STACKS].call == stacks[i].call) {
            const uint32_t frame = jp_block_add_frame(&block, JP_PRUNED_FRAME, JP_FRAME_MARKER);
            sample.node = jp_block_add_node(&block, JP_BLOCK_ROOT, frame, 0);
            labels = (struct jp_labels){0};
        } else {
            sample.node = jp_copy_stack(&copier, sample.node);
        }
        sample.label_set = add_labels(&block, stacks[i].call, labels);
        jp_block_add_sample(&block, sample);
    }
    return jp_block_write_columns(&block, record);
}

int slow_list_to_record(struct slow_list *list, json_t **out)
{
    struct slow_calls calls = {0};
    int result = slow_list_finish(list, &calls);
    int64_t longest = 0;
    const char *name;
    json_t *bound;
    json_object_foreach (list->omitted, name, bound)
        longest = JP_MAX(longest, json_integer_value(bound));
    *out = json_pack("{sO so* sO* ss ss}", "calls", calls.calls, "longestOmittedNanos",
                     longest > 0 ? json_integer(longest) : NULL, "omittedNanos", list->omitted,
                     "kind", calls.block.kind.name, "unit", calls.block.kind.unit);
    if (result == 0)
        result = *out ? write_heaviest(&calls, *out) : -ENOMEM;
    slow_calls_free(&calls);
    return result;
}

void slow_list_free(struct slow_list *list)
{
    for (size_t i = 0; i < JP_LENGTH(list->entries, struct entry); i++)
        release(list, JP_ITEMS(list->entries, struct entry)[i].origin);
    jp_buffer_free(&list->entries);
    json_decref(list->omitted);
    *list = (struct slow_list){0};
}

void slow_calls_free(struct slow_calls *calls)
{
    json_decref(calls->calls);
    jp_block_free(&calls->block);
    jp_buffer_free(&calls->stacks);
}

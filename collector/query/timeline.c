/* A profile's total over time. A point holds what a query over its step would add up. */
#include "jvmpulse/intern.h"
#include "jvmpulse/profile_decode.h"
#include "query/print.h"
#include "query/request.h"
#include "select/selection.h"
#include "select/stacks.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MAX_POINTS 300

struct window {
    int64_t start_millis;
    uint64_t value;
    uint32_t process;
};

struct timeline {
    const struct stack_query *query;
    struct jp_error *error;
    struct jp_intern processes;
    struct jp_buffer windows;
    double covered_millis; /* The sum of the windows' lengths. */

    int64_t first_millis;
    int64_t step_millis;
    size_t count;
    uint64_t values[MAX_POINTS];
};

static int sum_samples(const struct stack_query *query, const struct jp_decoded_profile *profile,
                       uint64_t *sum)
{
    const size_t set_count = json_array_size(profile->label_sets);
    JP_AUTO_FREE bool *selected = calloc(set_count + 1, sizeof(*selected));
    if (!selected)
        return -ENOMEM;
    for (size_t i = 0; i < set_count; i++)
        selected[i] = stacks_has_label_set(query, json_array_get(profile->label_sets, i));
    for (size_t i = 0; i < profile->sample_count; i++) {
        const struct jp_profile_sample *sample = &profile->samples[i];
        if (selected[sample->label_set])
            *sum = jp_add_capped(*sum, query->use_samples ? sample->count : sample->weight);
    }
    return 0;
}

static int add_window(void *context, const struct jp_record *record)
{
    struct timeline *timeline = context;
    if (query_limits_skips(timeline->query->selection.limits, record))
        return 0;
    const char *uuid = record->process_uuid;
    struct window window = {.start_millis = record->start_millis,
                            .process = jp_intern(&timeline->processes, uuid, strlen(uuid))};
    struct jp_decoded_profile profile;
    int result = jp_profile_decode(record->json, &profile, timeline->error);
    if (result == 0)
        result = sum_samples(timeline->query, &profile, &window.value);
    jp_decoded_profile_free(&profile);
    jp_buffer_append(&timeline->windows, &window, sizeof(window));
    timeline->covered_millis += (double)record->epoch_millis - (double)record->start_millis;
    return timeline->windows.failed || timeline->processes.failed ? -ENOMEM : result;
}

/* A step shorter than the windows would leave gaps between them. Windows end a little late. */
static int64_t choose_step(int64_t first, int64_t last, double mean_window_millis)
{
    static const int64_t round_seconds[] = {1,   2,   5,    10,   20,    30,    60,    120,
                                            300, 600, 1800, 3600, 10800, 21600, 43200, 86400};
    int64_t step = 0;
    for (size_t i = 0; i < JP_COUNT(round_seconds); i++) {
        step = round_seconds[i] * 1000;
        if ((double)step >= 0.9 * mean_window_millis && last / step - first / step < MAX_POINTS)
            return step;
    }
    while (last / step - first / step >= MAX_POINTS)
        step *= 2;
    return step;
}

static int compare_windows(const void *left, const void *right)
{
    const struct window *a = left;
    const struct window *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return (a->start_millis > b->start_millis) - (a->start_millis < b->start_millis);
}

static void place_windows(struct timeline *timeline, struct window *windows, size_t count)
{
    int64_t first = INT64_MAX;
    int64_t last = 0;
    for (size_t i = 0; i < count; i++) {
        first = JP_MIN(first, windows[i].start_millis);
        last = JP_MAX(last, windows[i].start_millis);
    }
    const int64_t step = choose_step(first, last, timeline->covered_millis / (double)count);
    timeline->step_millis = step;
    timeline->first_millis = first / step * step;
    timeline->count = (size_t)(last / step - first / step + 1);
    const bool is_level = strcmp(timeline->query->selection.kind, "live") == 0;
    qsort(windows, count, sizeof(*windows), compare_windows);
    for (size_t i = 0; i < count; i++) {
        const int64_t slot = windows[i].start_millis / step;
        const bool has_later = i + 1 < count && windows[i + 1].process == windows[i].process &&
                               windows[i + 1].start_millis / step == slot;
        uint64_t *value = &timeline->values[slot - first / step];
        if (!is_level || !has_later)
            *value = jp_add_capped(*value, windows[i].value);
    }
}

static int64_t start_of(const struct timeline *timeline, size_t point)
{
    return timeline->first_millis + (int64_t)point * timeline->step_millis;
}

static void print_as_json(const struct timeline *timeline, const char *unit, FILE *out)
{
    fprintf(out, "{\"unit\":\"%s\",\"stepMillis\":%" PRId64 ",\"points\":[", unit,
            timeline->step_millis);
    for (size_t i = 0; i < timeline->count; i++)
        fprintf(out, "%s[%" PRId64 ",%" PRIu64 "]", i > 0 ? "," : "", start_of(timeline, i),
                timeline->values[i]);
    fputs("]}\n", out);
}

static int print_as_table(const struct timeline *timeline, const char *unit, FILE *out)
{
    struct table table = {.column_count = 2, .alignment = "lr"};
    table_add(&table, "START");
    table_add(&table, "VALUE");
    for (size_t i = 0; i < timeline->count; i++) {
        table_add(&table, format_time(start_of(timeline, i)).text);
        table_add(&table, format_value(unit, timeline->values[i]).text);
    }
    return table_finish(&table, out);
}

int run_timeline(struct query *query, struct source *source, FILE *out, struct jp_error *error)
{
    struct timeline timeline = {.query = &query->stacks, .error = error, .step_millis = 1000};
    int result =
        selection_scan_outlines(&query->stacks.selection, source, add_window, &timeline, error);
    const size_t count = timeline.windows.size / sizeof(struct window);
    if (result == 0 && count > 0)
        place_windows(&timeline, (struct window *)timeline.windows.data, count);
    for (size_t i = 0; i < timeline.count; i++)
        query->found |= timeline.values[i] > 0;
    if (result == 0 && query->format->id == FORMAT_JSON)
        print_as_json(&timeline, query_unit(query, source), out);
    else if (query->found)
        result = print_as_table(&timeline, query_unit(query, source), out);
    jp_buffer_free(&timeline.windows);
    jp_intern_free(&timeline.processes);
    return result;
}

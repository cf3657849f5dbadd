#include "query/timeline.h"

#include "jvmpulse/intern.h"
#include "query/names.h"
#include "select/selection.h"
#include "select/stacks.h"

#include <errno.h>
#include <string.h>

/* Under memory pressure an agent's windows are this short, and can outnumber its usual ones. */
#define SHORTENED_MILLIS 1000
#define USUAL_MILLIS 4000
/* A large level is sent as seldom as in every sixth window. */
#define MOST_WINDOWS_APART 6.5

struct window {
    int64_t start_millis;
    double length_millis;
    uint64_t value;
    uint32_t process;
};

struct window_scan {
    const struct stack_query *query;
    struct jp_error *error;
    struct jp_intern processes;
    struct jp_buffer windows;
    bool is_level;
    int64_t longest_slot_millis;
};

static int add_window(void *context, const struct jp_record *record)
{
    struct window_scan *scan = context;
    if (query_limits_skips(scan->query->selection.limits, record))
        return 0;
    const char *uuid = record->process_uuid;
    struct window window = {.start_millis = record->start_millis,
                            .length_millis =
                                (double)record->epoch_millis - (double)record->start_millis,
                            .process = jp_intern(&scan->processes, uuid, strlen(uuid))};
    const int result = jp_record_decode(record, JP_COLUMNS_TOTALS, scan->error);
    if (result == 0)
        window.value = stacks_sum(scan->query, record->block);
    scan->is_level |= record->block->kind.is_level;
    scan->longest_slot_millis = JP_MAX(scan->longest_slot_millis, reading_span(record));
    jp_buffer_append(&scan->windows, &window, sizeof(window));
    return scan->windows.failed || scan->processes.failed ? -ENOMEM : result;
}

/* Of windows in the order of their processes, without those that pressure has shortened. */
static double mean_length(const struct window *windows, size_t count)
{
    double sum = 0;
    size_t counted = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t usual = 0;
        for (; end < count && windows[end].process == windows[first].process; end++)
            usual += windows[end].length_millis >= USUAL_MILLIS;
        for (size_t i = first; i < end; i++) {
            if (usual < 2 || windows[i].length_millis >= SHORTENED_MILLIS) {
                sum += windows[i].length_millis;
                counted++;
            }
        }
    }
    return sum / (double)counted;
}

/* The longest time from one of a process's windows to its next, where a few were left out. */
static double longest_stride(const struct window *windows, size_t count)
{
    double longest = 0;
    for (size_t i = 1; i < count; i++) {
        const struct window *earlier = &windows[i - 1];
        const double length = JP_MAX(earlier->length_millis, windows[i].length_millis);
        const double stride = (double)windows[i].start_millis - (double)earlier->start_millis;
        if (earlier->process == windows[i].process && stride > 1.5 * length &&
            stride < MOST_WINDOWS_APART * length)
            longest = JP_MAX(longest, stride);
    }
    return longest;
}

/* A step shorter than the windows would leave gaps between them. Windows end a little late. */
static int64_t choose_step(int64_t first, int64_t last, double window_millis, int64_t slot_millis)
{
    static const int64_t round_seconds[] = {1,   2,   5,    10,   20,    30,    60,    120,
                                            300, 600, 1800, 3600, 10800, 21600, 43200, 86400};
    int64_t step = 0;
    for (size_t i = 0; i < JP_COUNT(round_seconds); i++) {
        step = round_seconds[i] * 1000;
        if ((double)step >= 0.9 * window_millis && step >= slot_millis &&
            last / step - first / step < TIMELINE_MAX_POINTS)
            return step;
    }
    while (last / step - first / step >= TIMELINE_MAX_POINTS)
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

static void place_windows(const struct window_scan *scan, struct timeline *timeline)
{
    struct window *windows = (struct window *)scan->windows.data;
    const size_t count = scan->windows.size / sizeof(*windows);
    int64_t first = INT64_MAX;
    int64_t last = 0;
    for (size_t i = 0; i < count; i++) {
        first = JP_MIN(first, windows[i].start_millis);
        last = JP_MAX(last, windows[i].start_millis);
    }
    qsort(windows, count, sizeof(*windows), compare_windows);
    const double length = mean_length(windows, count);
    const double stride = scan->is_level ? longest_stride(windows, count) : 0;
    const int64_t step =
        choose_step(first, last, JP_MAX(length, stride), scan->longest_slot_millis);
    timeline->step_millis = step;
    timeline->first_millis = first / step * step;
    timeline->count = (size_t)(last / step - first / step + 1);
    for (size_t i = 0; i < count; i++) {
        const int64_t slot = windows[i].start_millis / step;
        const bool has_later = i + 1 < count && windows[i + 1].process == windows[i].process &&
                               windows[i + 1].start_millis / step == slot;
        uint64_t *value = &timeline->values[slot - first / step];
        if (!scan->is_level || !has_later)
            *value = jp_add_capped(*value, windows[i].value);
    }
}

bool timeline_has_weight(const struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->count; i++) {
        if (timeline->values[i] > 0)
            return true;
    }
    return false;
}

int timeline_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct timeline *timeline = result;
    struct window_scan scan = {.query = &query->stacks, .error = error};
    query->reading.in_steps = true;
    int status = read_outlines(source, &query->stacks, &query->reading, add_window, &scan, error);
    timeline->step_millis = 1000;
    if (status == 0)
        status = names_find_unit(query, source, &timeline->unit, error);
    if (status == 0 && scan.windows.size > 0)
        place_windows(&scan, timeline);
    query->found = timeline_has_weight(timeline);
    jp_buffer_free(&scan.windows);
    jp_intern_free(&scan.processes);
    return status;
}

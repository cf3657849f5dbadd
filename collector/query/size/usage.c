#include "query/size/usage.h"

#include "rollup/figures.h"

#include <errno.h>
#include <math.h>

/* A task stands out if it has so many times its siblings' time or spill. */
#define OUTLIER_RATIO 3

/* The start or the end of something that lasts, such as an executor or a stage's tasks. */
struct edge {
    double millis;
    double change;
};

static void add_span(struct jp_buffer *edges, double from, double to, double amount)
{
    if (from < to && amount > 0)
        jp_buffer_append(edges, (struct edge[]){{from, amount}, {to, -amount}},
                         2 * sizeof(struct edge));
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left;
    const struct edge *b = right;
    return a->millis != b->millis ? JP_COMPARE(a->millis, b->millis)
                                  : JP_COMPARE(a->change, b->change);
}

static double most_at_once(struct jp_buffer *edges)
{
    JP_SORT(*edges, struct edge, compare_edges);
    double most = NAN;
    double now = 0;
    for (size_t i = 0; i < JP_LENGTH(*edges, struct edge); i++) {
        now += JP_ITEMS(*edges, struct edge)[i].change;
        most = fmax(most, now);
    }
    return most;
}

/* A sum is unknown only if all its parts are. */
static void add(double *sum, double part)
{
    if (!isnan(part))
        *sum = isnan(*sum) ? part : *sum + part;
}

static void raise_to(double *peak, double value)
{
    *peak = fmax(*peak, value);
}

static double statistic(const json_t *statistics, const char *name, const char *key)
{
    return known_number(json_object_get(statistics, name), key);
}

static bool is_among(const struct member *member, const struct request *only)
{
    const struct request request = member_request(member);
    return member->is_counted && (!only || requests_are_equal(&request, only));
}

static void keep_if_equal(double *common, double own)
{
    *common = *common == own ? own : NAN;
}

static void add_request(struct usage *usage, const struct member *member)
{
    const struct request own = member_request(member);
    struct request *asked = &usage->asked;
    if (usage->count == 0)
        *asked = own;
    keep_if_equal(&asked->cores, own.cores);
    keep_if_equal(&asked->task_cpus, own.task_cpus);
    keep_if_equal(&asked->heap_bytes, own.heap_bytes);
    keep_if_equal(&asked->overhead_bytes, own.overhead_bytes);
    keep_if_equal(&asked->off_heap_bytes, own.off_heap_bytes);
    keep_if_equal(&asked->python_bytes, own.python_bytes);
    keep_if_equal(&asked->container_bytes, own.container_bytes);
    usage->is_local |= known_number(member->request, "local") > 0;
    usage->is_dynamic |= known_number(member->request, "dynamicAllocation") > 0;
    usage->count++;
}

/* What a usage needs only while it is summed. */
struct tally {
    struct jp_buffer executors; /* Of struct edge, as is the next. */
    struct jp_buffer tasks;
    double peak_tasks;
    double task_gc_millis;
    double pause_millis;
    double most_spill;
    bool has_concurrent_gc;
    bool has_past;
    bool lacks_live;
    bool lacks_outside_heap;
};

static void add_time(struct usage *usage, struct tally *tally, const struct member *member)
{
    const double up = statistic(member->slots, "sum", "upMillis");
    const double end = known_number(member->request, "endMillis");
    const double peak_tasks = statistic(member->slots, "max", "peakTasks");
    add_span(&tally->executors, end - up, end, 1);
    raise_to(&usage->longest_up, up);
    add(&usage->up, up);
    add(&usage->idle, statistic(member->slots, "sum", "idleMillis"));
    add(&usage->asked_core, up * known_number(member->request, "cores"));
    add(&usage->task, statistic(member->slots, "sum", "taskMillis"));
    add(&usage->jvm_cpu, statistic(member->memory, "sum", WINDOW_CPU_MILLIS));
    add(&usage->python_cpu, member->python_nanos / 1e6);
    add(&usage->cpu_wait, statistic(member->memory, "max", "cpuWaitNanos") / 1e6);
    raise_to(&usage->peak_tasks, peak_tasks);
    add(&tally->peak_tasks, peak_tasks);
    usage->worked_count += peak_tasks > 0;
    add(&tally->pause_millis, member->pause_millis);
    tally->has_past |= member->has_past;
    tally->has_concurrent_gc |= member->has_concurrent_gc;
}

/* The kernel's mark dates from the JVM's start. It is of the selection only if it rose in it. */
static double high_water_mark(const struct member *member)
{
    const double last = statistic(member->memory, "max", "vmHWM");
    return !member->has_past || last > statistic(member->memory, "min", "vmHWM") ? last : NAN;
}

static void add_memory(struct usage *usage, struct tally *tally, const struct member *member)
{
    const json_t *peaks = json_object_get(member->memory, "max");
    const double heap = fmax(known_number(peaks, "heapMemoryTotalUsed"), member->heap_after_gc);
    const double rss = fmax(known_number(peaks, "vmRSS"), high_water_mark(member));
    const double outside = known_number(peaks, RSS_OUTSIDE_HEAP);
    const double live = member->collections == 0 ? heap : member->heap_after_gc;
    raise_to(&usage->peak_heap, heap);
    raise_to(&usage->peak_heap_after_gc, member->heap_after_gc);
    raise_to(&usage->peak_live, live);
    raise_to(&usage->peak_rss, rss);
    raise_to(&usage->peak_children, isnan(rss) ? NAN : 0);
    raise_to(&usage->peak_children, known_number(peaks, "children.rssBytes"));
    raise_to(&usage->peak_container, fmax(rss, known_number(peaks, RSS_WITH_CHILDREN)));
    raise_to(&usage->peak_outside_heap, outside);
    /* An executor that ran no task sets no peak. */
    const bool has_worked = statistic(member->slots, "max", "peakTasks") > 0;
    tally->lacks_live |= has_worked && isnan(live);
    tally->lacks_outside_heap |= has_worked && isnan(outside);
    usage->heap_errors += member->has_heap_error;
    usage->other_errors += member->has_other_error && !member->has_heap_error;
    usage->limit_kills += member->is_killed_at_limit;
    usage->lost += member->is_lost;
}

static double figure(int64_t number)
{
    return number == NOT_KNOWN ? NAN : (double)number;
}

static double sum_of(const struct spark_tasks *stage, enum task_sum sum)
{
    return stage->has_sum[sum] ? (double)stage->sums[sum] : NAN;
}

static void note_outlier(struct outlier *held, struct outlier found)
{
    const double total = held->total + found.share;
    if (found.share > held->share || (found.share == held->share && found.stage < held->stage))
        *held = found;
    held->total = total;
}

/*
 * While a straggler runs on after its siblings have ended, all the other executors wait. The
 * siblings need at least their median, and at least their total spread over all the slots.
 */
static void find_straggler(struct usage *usage, const struct spark_tasks *stage, double slots)
{
    const bool is_running = stage->running.run_millis > stage->longest.run_millis;
    const struct spark_task *task = is_running ? &stage->running : &stage->longest;
    const int64_t siblings = (int64_t)stage->sums[SUM_SUCCEEDED] - !is_running;
    const double own = figure(task->run_millis);
    const double median = figure(spark_tasks_millis_at(stage, (uint64_t)(siblings / 2)));
    const double rest = sum_of(stage, SUM_RUN_MILLIS) - (is_running ? 0 : own);
    const double alone = own - fmax(median, rest / slots);
    if (siblings > 0 && own >= OUTLIER_RATIO * median && alone > 0 && usage->peak_count > 1)
        note_outlier(&usage->straggler, (struct outlier){.share = alone * (usage->peak_count - 1),
                                                         .stage = stage->stage,
                                                         .index = JP_MAX(task->index, 0),
                                                         .own = own,
                                                         .others = median});
}

static void judge_spill(struct usage *usage, struct tally *tally, const struct spark_tasks *stage)
{
    const double tasks = sum_of(stage, SUM_SUCCEEDED);
    const double spill = sum_of(stage, SUM_SPILL_BYTES);
    const double own = figure(stage->longest.spill_bytes);
    const double others = fmax(spill - own, 0);
    if (tasks > 1 && own > others && own >= OUTLIER_RATIO * others / (tasks - 1)) {
        note_outlier(&usage->spiller, (struct outlier){.share = own,
                                                       .stage = stage->stage,
                                                       .index = JP_MAX(stage->longest.index, 0),
                                                       .own = own,
                                                       .others = others});
    } else if (tasks > 0 && spill > 0 && spill >= tally->most_spill) {
        const double unspilled = fmax(figure(stage->peak_execution_bytes), 0) +
                                 sum_of(stage, SUM_MEMORY_SPILL_BYTES) / tasks;
        usage->unspilled_task =
            spill > tally->most_spill ? unspilled : fmax(usage->unspilled_task, unspilled);
        tally->most_spill = spill;
    }
}

static void add_stage(struct usage *usage, struct tally *tally, const struct spark_tasks *stage)
{
    add(&usage->ended_task, sum_of(stage, SUM_RUN_MILLIS));
    add(&tally->task_gc_millis, sum_of(stage, SUM_GC_MILLIS));
    add(&usage->read, sum_of(stage, SUM_INPUT_BYTES));
    add(&usage->read, sum_of(stage, SUM_SHUFFLE_READ_BYTES));
    add(&usage->spill, sum_of(stage, SUM_SPILL_BYTES));
    raise_to(&usage->peak_execution, figure(stage->peak_execution_bytes));
    /* Each executor may have tasks under way, and the sum has those of only one. */
    double attempts = stage->running.run_millis != NOT_KNOWN ? tally->peak_tasks : 0;
    add(&attempts, sum_of(stage, SUM_SUCCEEDED));
    add(&attempts, sum_of(stage, SUM_FAILED));
    add(&attempts, sum_of(stage, SUM_KILLED));
    add_span(&tally->tasks, figure(stage->start_millis), figure(stage->end_millis), attempts);
    if (stage->stage == NOT_KNOWN)
        return;
    const double slots = fmax(floor(usage->asked.cores / usage->asked.task_cpus), 1);
    find_straggler(usage, stage, fmax(slots, usage->peak_tasks) * usage->peak_count);
    judge_spill(usage, tally, stage);
}

/* Spark counts a concurrent collector's whole cycles as a task's GC time, though the task runs. */
static double find_gc_share(const struct usage *usage, const struct tally *tally)
{
    const double pauses = tally->has_past ? NAN : tally->pause_millis;
    const double part = tally->has_concurrent_gc ? pauses : tally->task_gc_millis;
    const double whole = tally->has_concurrent_gc ? usage->up - usage->idle : usage->ended_task;
    return whole > 0 && part >= 0 ? fmin(part / whole, 1) : NAN;
}

static const struct usage no_usage = {
    .asked = {NAN, NAN, NAN, NAN, NAN, NAN, NAN},
    .longest_up = NAN,
    .up = NAN,
    .idle = NAN,
    .asked_core = NAN,
    .task = NAN,
    .jvm_cpu = NAN,
    .python_cpu = NAN,
    .cpu_wait = NAN,
    .ended_task = NAN,
    .peak_tasks = NAN,
    .peak_heap = NAN,
    .peak_heap_after_gc = NAN,
    .peak_live = NAN,
    .peak_rss = NAN,
    .peak_children = NAN,
    .peak_container = NAN,
    .peak_outside_heap = NAN,
    .peak_execution = NAN,
    .unspilled_task = NAN,
    .read = NAN,
    .spill = NAN,
};

int usage_sum(const struct members *members, const struct request *only, struct usage *out)
{
    *out = no_usage;
    struct tally tally = {.peak_tasks = NAN, .task_gc_millis = NAN, .pause_millis = NAN};
    for (size_t i = 0; i < JP_LENGTH(members->items, struct member); i++) {
        const struct member *member = JP_ITEMS(members->items, struct member) + i;
        if (!is_among(member, only))
            continue;
        add_request(out, member);
        add_time(out, &tally, member);
        add_memory(out, &tally, member);
    }
    out->peak_count = most_at_once(&tally.executors);
    for (uint32_t i = 0; i < members->stages.count; i++) {
        const struct stage_tasks *stage = jp_intern_entry(&members->stages, i);
        if (is_among(JP_ITEMS(members->items, struct member) + stage->member, only))
            add_stage(out, &tally, &stage->sum);
    }
    out->most_tasks_total = fmin(most_at_once(&tally.tasks), tally.peak_tasks);
    out->gc_share = find_gc_share(out, &tally);
    out->peak_live = tally.lacks_live ? NAN : out->peak_live;
    out->peak_outside_heap = tally.lacks_outside_heap ? NAN : out->peak_outside_heap;
    const bool failed = tally.executors.failed || tally.tasks.failed;
    jp_buffer_free(&tally.executors);
    jp_buffer_free(&tally.tasks);
    return failed ? -ENOMEM : 0;
}

/*
 * Too little memory fails a job, and too much only costs money. So any sign of a shortage is acted
 * on, however little of the run was seen, and less is suggested only with room to spare.
 *
 * An unknown figure is NAN, with which every comparison is false. Each rule is written so that it
 * then does not fire.
 */
#include "query/size/advice.h"

#include "support/units.h"

#include <inttypes.h>
#include <math.h>

#define MIB 0x1p20
#define GIB 0x1p30

/* Spark's own figures and defaults. */
#define RESERVED_HEAP (300 * MIB)
#define MEMORY_FRACTION 0.6
#define LEAST_OVERHEAD (384 * MIB)
#define IDLE_TIMEOUT_MILLIS 60000
/* The first round size over the 450 MiB that Spark demands. */
#define LEAST_HEAP (512 * MIB)

#define LEAST_TASK_MILLIS 30000
#define HEAVY_GC_SHARE 0.1 /* Where Spark's UI turns red. */
#define HEAVY_SPILL_SHARE 0.1
#define LEAST_HEAVY_SPILL (64 * MIB)
#define HIGH_IDLE_SHARE 0.3
/* A smaller setting is worth a change if it is at most this part of the present one. */
#define WORTHWHILE 0.75

struct judging {
    struct advice *advice;
    const struct usage *usage;
    bool has_other_sizes;
    bool is_long;       /* The whole run was seen, and it is long enough to judge. */
    bool is_busy;       /* Its tasks also ran for long enough. */
    double slots;       /* Of one executor. */
    double fewer_count; /* The number of executors to suggest, or 0 to keep it. */
    double heap_bytes;  /* As suggested. */
};

#define BYTES(number) format_bytes(number).text
#define TIME(millis) format_span(millis).text
#define PERCENT(share) (100 * (share))
#define PLURAL(count) ((count) == 1 ? "" : "s")

/* As spark-submit takes it. */
static struct short_text memory_text(double bytes)
{
    struct short_text text;
    const bool is_whole = bytes > 0 && fmod(bytes, GIB) == 0;
    (void)snprintf(text.text, sizeof(text.text), is_whole ? "%.0fg" : "%.0fm",
                   bytes / (is_whole ? GIB : MIB));
    return text;
}

static struct short_text count_text(double count)
{
    struct short_text text;
    (void)snprintf(text.text, sizeof(text.text), "%.0f", count);
    return text;
}

static double round_up(double bytes)
{
    const double step = bytes > 4 * GIB ? GIB : bytes > GIB ? 256 * MIB : 128 * MIB;
    return ceil(bytes / step) * step;
}

/* Says which executors a sentence is about, where that is not plain. */
static void put_subject(const struct judging *judging, struct jp_buffer *text)
{
    const struct usage *usage = judging->usage;
    jp_buffer_puts(text, "");
    if (judging->has_other_sizes)
        jp_buffer_printf(text,
                         "For the %.0f executor%s with %.0f core%s and %s of heap: ", usage->count,
                         PLURAL(usage->count), usage->asked.cores, PLURAL(usage->asked.cores),
                         memory_text(usage->asked.heap_bytes).text);
}

static void lack(const struct judging *judging, const char *sentence)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    put_subject(judging, &text);
    jp_buffer_puts(&text, sentence);
    judging->advice->failed |= text.failed;
    if (!text.failed)
        ADD_MISSING(judging->advice, "%s", text.data);
}

/* `suggested` is NULL to keep the setting. An empty reason says nothing at all. */
static void suggest(const struct judging *judging, const char *setting, const char *current,
                    const char *suggested, const struct jp_buffer *reason)
{
    struct advice *advice = judging->advice;
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    put_subject(judging, &text);
    jp_buffer_append(&text, reason->data, reason->size);
    advice->failed |= text.failed || reason->failed;
    if (advice->failed || reason->size == 0)
        return;
    json_t *suggestion = json_pack("{ss ss ss? ss%}", "setting", setting, "current", current,
                                   "suggested", suggested, "reason", text.data, text.size);
    advice->failed |= json_array_append_new(advice->suggestions, suggestion) != 0;
}

static bool has_died_of_memory(const struct usage *usage)
{
    return usage->heap_errors + usage->other_errors + usage->limit_kills > 0;
}

static bool has_heavy_gc(const struct usage *usage)
{
    return usage->gc_share > HEAVY_GC_SHARE && usage->task >= LEAST_TASK_MILLIS;
}

/* How many times as much an executor may have to hold if there are only so many. */
static double crowding(const struct judging *judging, double count)
{
    const struct usage *usage = judging->usage;
    return count > 0
               ? fmax(fmax(judging->slots / usage->peak_tasks, usage->worked_count / count), 1)
               : 1;
}

/* A collection may miss a task's peak, which Spark's own accounting does not. */
static double held_bytes(const struct usage *usage)
{
    const double execution = usage->peak_execution * usage->peak_tasks;
    return execution > usage->peak_live ? execution : usage->peak_live;
}

/* The unified region is 0.6 of the rest, so twice what is held leaves it a fifth to spare. */
static double needed_heap(double held)
{
    return isnan(held) ? NAN : fmax(round_up(RESERVED_HEAP + 2 * held), LEAST_HEAP);
}

/* From 32 GiB on references take twice the room, so a heap must be far larger to hold more. */
static double larger_heap(double current, double wanted)
{
    const double heap = round_up(wanted);
    return current <= 28 * GIB && heap > 31 * GIB && heap < 48 * GIB ? 31 * GIB : heap;
}

/* Each of the next functions writes its reason, and returns the bytes to suggest or 0 to keep. */

static double judge_spill(const struct usage *usage, struct jp_buffer *reason)
{
    const double heap = usage->asked.heap_bytes;
    const struct outlier *task = &usage->spiller;
    const double region = MEMORY_FRACTION * (heap - RESERVED_HEAP);
    jp_buffer_printf(reason, "Tasks spilled %s to disk", BYTES(usage->spill));
    if (task->total >= usage->spill / 2) {
        jp_buffer_printf(reason,
                         ". Task %" PRId64 " of stage %" PRId64
                         " alone spilled %s, and the rest of its stage %s. More memory on every "
                         "executor is a poor cure for a skewed task: split its partition, by "
                         "salting the key or with spark.sql.adaptive.skewJoin.enabled.",
                         task->index, task->stage, BYTES(task->own), BYTES(task->others));
        return 0;
    }
    if (usage->read > 0)
        jp_buffer_printf(reason, ", against %s that they read", BYTES(usage->read));
    if (usage->spill < LEAST_HEAVY_SPILL || usage->spill < HEAVY_SPILL_SHARE * usage->read) {
        jp_buffer_puts(reason,
                       ". That is too little to pay for more heap, but less would spill more.");
        return 0;
    }
    if (usage->asked.off_heap_bytes > 0) {
        jp_buffer_printf(reason,
                         ". They sort and join off the heap, so raise spark.memory.offHeap.size "
                         "from %s, or use more partitions.",
                         memory_text(usage->asked.off_heap_bytes).text);
        return 0;
    }
    if (usage->peak_execution > 0 && usage->peak_execution * usage->peak_tasks < region / 4 &&
        usage->peak_live < heap / 2) {
        jp_buffer_printf(reason,
                         ", yet none held more than %s of the %s heap. Look for a low "
                         "spark.memory.fraction or a spill threshold before adding memory.",
                         BYTES(usage->peak_execution), BYTES(heap));
        return 0;
    }
    const double wanted =
        RESERVED_HEAP + usage->unspilled_task * usage->peak_tasks / MEMORY_FRACTION;
    if (wanted > heap)
        jp_buffer_printf(reason,
                         ". In the stage that spilled most a task needs about %s, so %.0f at once "
                         "would take a heap of %s%s",
                         BYTES(usage->unspilled_task), usage->peak_tasks, BYTES(wanted),
                         wanted > 2 * heap ? "; try twice the present one first" : "");
    jp_buffer_puts(reason, ". More partitions would also help, and cost no memory.");
    return larger_heap(heap, fmin(fmax(wanted, 1.25 * heap), 2 * heap));
}

static double judge_gc(const struct usage *usage, struct jp_buffer *reason)
{
    const double heap = usage->asked.heap_bytes;
    jp_buffer_printf(reason, "Garbage collection took %.0f%% of the tasks' time",
                     PERCENT(usage->gc_share));
    if (usage->peak_live >= heap / 2) {
        jp_buffer_printf(reason,
                         ", and up to %s of the %s heap was still in use after it. Half as much "
                         "again gives the collector room.",
                         BYTES(usage->peak_live), BYTES(heap));
        return larger_heap(heap, 1.5 * heap);
    }
    if (!isnan(usage->peak_live))
        jp_buffer_printf(reason, ", though at most %s of the %s heap was in use after it",
                         BYTES(usage->peak_live), BYTES(heap));
    jp_buffer_puts(reason, ". Less heap would make that worse. The alloc profile shows what makes "
                           "the garbage.");
    return 0;
}

static bool put_deaths(const struct usage *usage, struct jp_buffer *reason)
{
    if (usage->limit_kills > 0)
        jp_buffer_printf(reason, "%.0f executor%s vanished at the container's memory limit",
                         usage->limit_kills, PLURAL(usage->limit_kills));
    else if (usage->other_errors > 0)
        jp_buffer_printf(reason,
                         "%.0f executor%s had an OutOfMemoryError that does not name the heap",
                         usage->other_errors, PLURAL(usage->other_errors));
    else if (usage->lost > 0)
        jp_buffer_printf(reason,
                         "%.0f executor%s ended or fell silent while tasks ran, as one does that "
                         "is killed for its memory",
                         usage->lost, PLURAL(usage->lost));
    else
        return false;
    return true;
}

/* NULL if all is known that a smaller heap depends on. */
static const char *find_heap_gap(const struct usage *usage)
{
    if (isnan(usage->peak_live))
        return "The heap is not judged: an executor sent no Pause record with the heap after a "
               "collection.";
    if (isnan(usage->spill))
        return "The heap is not judged: no task that ended reported its spill and GC time.";
    return isnan(usage->gc_share) ? "The heap is not judged: the share of garbage collection in "
                                    "the tasks' time is not known."
                                  : NULL;
}

static double judge_spare_heap(const struct judging *judging, struct jp_buffer *reason)
{
    const struct usage *usage = judging->usage;
    const double heap = usage->asked.heap_bytes;
    if (put_deaths(usage, reason)) {
        jp_buffer_puts(reason, ". Settle that before taking memory away.");
        return 0;
    }
    const char *gap = find_heap_gap(usage);
    if (gap) {
        lack(judging, gap);
        return 0;
    }
    const double held = held_bytes(usage);
    const double factor = crowding(judging, judging->fewer_count);
    const double needed = needed_heap(held * factor);
    if (held > usage->peak_live)
        jp_buffer_printf(reason, "A task held up to %s, and %.0f ran at once: %s of the %s heap",
                         BYTES(usage->peak_execution), usage->peak_tasks, BYTES(held), BYTES(heap));
    else
        jp_buffer_printf(reason, "At most %s of the %s heap was in use%s", BYTES(held), BYTES(heap),
                         usage->peak_live == usage->peak_heap_after_gc ? " after a collection"
                                                                       : "");
    jp_buffer_printf(reason,
                     ". Nothing spilled, and garbage collection took %.1f%% of the tasks' time. ",
                     PERCENT(usage->gc_share));
    if (factor > 1)
        jp_buffer_printf(reason, "With fewer executors, each may hold %s. ", BYTES(held * factor));
    if (!(needed <= WORTHWHILE * heap)) {
        jp_buffer_puts(
            reason, "The heap was enough, and a much smaller one would not leave room to spare.");
        return 0;
    }
    jp_buffer_printf(reason,
                     "Twice what is held, with the 300 MiB that Spark reserves, fits in %s.",
                     BYTES(needed));
    return needed;
}

static double judge_heap(const struct judging *judging, struct jp_buffer *reason)
{
    const struct usage *usage = judging->usage;
    const double heap = usage->asked.heap_bytes;
    if (usage->heap_errors > 0) {
        jp_buffer_printf(reason,
                         "%.0f executor%s ran out of the %s heap. The need is not known beyond "
                         "that, so try half as much again. Smaller partitions or fewer cores also "
                         "leave each task more.",
                         usage->heap_errors, PLURAL(usage->heap_errors), BYTES(heap));
        return larger_heap(heap, 1.5 * heap);
    }
    if (has_heavy_gc(usage) && (usage->peak_live >= heap / 2 || !(usage->spill > 0)))
        return judge_gc(usage, reason);
    if (usage->spill > 0)
        return judge_spill(usage, reason);
    return judging->is_busy ? judge_spare_heap(judging, reason) : 0;
}

/* Whether the overhead may be Spark's default: a tenth of the heap, or 0.4 for Python on
 * Kubernetes. */
static bool follows_heap(const struct request *asked)
{
    return fabs(asked->overhead_bytes - 0.1 * asked->heap_bytes) <= MIB ||
           fabs(asked->overhead_bytes - 0.4 * asked->heap_bytes) <= MIB;
}

static void put_outside_heap(const struct usage *usage, double room, struct jp_buffer *reason)
{
    jp_buffer_printf(reason, "Outside the heap an executor used up to %s",
                     BYTES(usage->peak_outside_heap));
    if (usage->peak_children > 0)
        jp_buffer_printf(reason, ", with up to %s in Python workers or other child processes",
                         BYTES(usage->peak_children));
    jp_buffer_printf(reason, ". The container has %s for that. ", BYTES(room));
}

static double judge_overhead(const struct judging *judging, struct jp_buffer *reason)
{
    const struct usage *usage = judging->usage;
    const struct request *asked = &usage->asked;
    const double overhead = asked->overhead_bytes;
    const double set_aside = fmax(asked->off_heap_bytes, 0) + fmax(asked->python_bytes, 0);
    const double room = overhead + set_aside;
    const double used = usage->peak_outside_heap;
    const double enough = round_up(1.25 * used - set_aside);
    if (usage->limit_kills > 0) {
        put_deaths(usage, reason);
        jp_buffer_puts(reason, ". ");
        if (!isnan(used))
            put_outside_heap(usage, room, reason);
        jp_buffer_puts(reason,
                       "The need is not known beyond that, so try at least half as much again.");
        return fmax(enough, round_up(fmax(1.5 * overhead, LEAST_OVERHEAD)));
    }
    if (used > room ||
        (used > 0.9 * room && usage->peak_container > 0.9 * asked->container_bytes)) {
        put_outside_heap(usage, room, reason);
        jp_buffer_printf(reason,
                         "With all of the heap in use it would take %s of its %s, and YARN and "
                         "Kubernetes kill it at that limit. This leaves a quarter to spare.",
                         BYTES(asked->heap_bytes + used), BYTES(asked->heap_bytes + room));
        return enough;
    }
    if (!judging->is_busy)
        return 0;
    if (isnan(used)) {
        lack(judging, "The overhead is not judged: an executor's CpuAndMemory records do not say "
                      "how much of its resident memory is heap.");
        return 0;
    }
    put_outside_heap(usage, room, reason);
    if (put_deaths(usage, reason)) {
        jp_buffer_puts(reason, ". Settle that before taking memory away.");
        return 0;
    }
    /* Off-heap memory may lie unused, and fill in another run. So none of it counts as spare. */
    const double own = used * crowding(judging, judging->fewer_count) -
                       fmin(fmax(usage->peak_children, 0), fmax(asked->python_bytes, 0));
    const double needed = fmax(round_up(1.5 * own), LEAST_OVERHEAD);
    if (needed <= WORTHWHILE * overhead && usage->heap_errors == 0) {
        jp_buffer_printf(reason, "%s leaves half as much again as is needed%s.", BYTES(needed),
                         judging->fewer_count > 0 ? ", also with fewer executors" : "");
        return needed;
    }
    const double shrunk = overhead * judging->heap_bytes / asked->heap_bytes;
    if (follows_heap(asked) && fmax(shrunk, LEAST_OVERHEAD) < fmin(needed, overhead)) {
        jp_buffer_puts(reason, "That is enough, but set it explicitly: by default the overhead "
                               "shrinks with the heap.");
        return overhead;
    }
    jp_buffer_puts(reason, "That is enough.");
    return 0;
}

/* This one and the next return a count. */
static double judge_cores(const struct judging *judging, struct jp_buffer *reason)
{
    const struct usage *usage = judging->usage;
    const struct request *asked = &usage->asked;
    const double cpu = usage->jvm_cpu + usage->python_cpu;
    const double busy = usage->up - usage->idle;
    if (!(busy > 0 && usage->peak_tasks > 0 && cpu >= 0)) {
        lack(judging, "The cores are not judged: the records lack the busy time, or the CPU time "
                      "of the JVMs or of their Python workers.");
        return 0;
    }
    jp_buffer_printf(reason,
                     "An executor has %.0f slot%s for tasks, and ran up to %.0f at once. While it "
                     "had work it ran %.1f on average, and used %.1f of its %.0f core%s.",
                     judging->slots, PLURAL(judging->slots), usage->peak_tasks, usage->task / busy,
                     cpu / busy, asked->cores, PLURAL(asked->cores));
    const double needed = fmax(usage->peak_tasks * asked->task_cpus, ceil(cpu / busy));
    if (judging->fewer_count > 0 && usage->peak_tasks < judging->slots) {
        jp_buffer_puts(reason, " With fewer executors, the slots fill.");
    } else if (needed < asked->cores) {
        jp_buffer_puts(reason,
                       " The other cores were never needed. More partitions would use them.");
        return needed;
    } else if (cpu > 1.5 * asked->cores * busy) {
        jp_buffer_puts(reason,
                       " It takes more than it asked for, and a CPU limit would slow it. If "
                       "the tasks have threads of their own, raise spark.task.cpus.");
    } else if (usage->cpu_wait > usage->jvm_cpu / 2) {
        jp_buffer_printf(reason,
                         " The JVMs ran for %s and waited %s for a core, so the hosts are "
                         "overloaded or a CPU limit holds them back.",
                         TIME(usage->jvm_cpu), TIME(usage->cpu_wait));
    } else if (cpu < 0.3 * usage->task * asked->task_cpus) {
        jp_buffer_puts(reason,
                       " The tasks mostly wait, so fewer slots would only lengthen the run. "
                       "The wall profile shows what they wait for.");
    }
    return 0;
}

static bool is_held_up_by_stragglers(const struct usage *usage)
{
    return usage->straggler.total > 0 && usage->straggler.total >= usage->idle / 2;
}

/* The fewest executors that have a slot for every task that could run, if that is worth a change.
 */
static double find_fewer_count(const struct judging *judging)
{
    const struct usage *usage = judging->usage;
    const double count = fmax(ceil(usage->most_tasks_total / judging->slots), 1);
    const double factor = crowding(judging, count);
    const double room = usage->asked.container_bytes - usage->asked.heap_bytes;
    const bool has_room =
        factor == 1 || (!has_died_of_memory(usage) && !has_heavy_gc(usage) && usage->spill == 0 &&
                        needed_heap(held_bytes(usage) * factor) <= usage->asked.heap_bytes &&
                        usage->peak_outside_heap + usage->peak_children * (factor - 1) <= room);
    const bool is_wasteful = usage->idle >= HIGH_IDLE_SHARE * usage->up &&
                             usage->most_tasks_total > 0 && count <= WORTHWHILE * usage->peak_count;
    return judging->is_busy && !usage->is_local && !usage->is_dynamic && is_wasteful && has_room &&
                   !is_held_up_by_stragglers(usage)
               ? count
               : 0;
}

static void advise_on_count(const struct judging *judging)
{
    const struct usage *usage = judging->usage;
    if (!(usage->idle >= 0 && usage->peak_count > 0))
        return;
    static const char dynamic[] = "spark.dynamicAllocation.enabled";
    const struct outlier *task = &usage->straggler;
    JP_AUTO_BUFFER struct jp_buffer reason = {0};
    jp_buffer_printf(&reason, "Executors had no task for %s of their %s (%.0f%%).",
                     TIME(usage->idle), TIME(usage->up), PERCENT(usage->idle / usage->up));
    if (usage->idle < HIGH_IDLE_SHARE * usage->up) {
        jp_buffer_puts(&reason, " Fewer would save little.");
    } else if (is_held_up_by_stragglers(usage)) {
        jp_buffer_printf(&reason,
                         " For about %s of that they waited for %s task %" PRId64
                         " of stage %" PRId64 " ran for %s, against a median of %s. Fewer "
                         "executors do not cure that. Split that task's work.",
                         TIME(fmin(task->total, usage->idle)),
                         task->total > task->share ? "stragglers. For example," : "a straggler:",
                         task->index, task->stage, TIME(task->own), TIME(task->others));
    } else if (judging->fewer_count > 0) {
        jp_buffer_printf(&reason,
                         " No more than %.0f task%s ran at once, which %.0f executor%s with %.0f "
                         "slot%s can hold.",
                         usage->most_tasks_total, PLURAL(usage->most_tasks_total),
                         judging->fewer_count, PLURAL(judging->fewer_count), judging->slots,
                         PLURAL(judging->slots));
    } else if (usage->is_dynamic) {
        jp_buffer_puts(&reason, " Dynamic allocation is on already. Look at its minExecutors and "
                                "executorIdleTimeout; it also keeps executors that hold cached or "
                                "tracked shuffle data.");
    } else if (usage->idle / usage->count >= 2 * IDLE_TIMEOUT_MILLIS) {
        jp_buffer_printf(&reason,
                         " That is %s each. Dynamic allocation gives back one that stays idle for "
                         "a minute, so it helps unless the idle time comes in short gaps. It needs "
                         "shuffle tracking or a shuffle service.",
                         TIME(usage->idle / usage->count));
        suggest(judging, dynamic, "false", "true", &reason);
        return;
    } else {
        jp_buffer_printf(&reason,
                         " That is %s each, too little for dynamic allocation, which waits a "
                         "minute before it gives one back.",
                         TIME(usage->idle / usage->count));
    }
    if (usage->is_dynamic)
        suggest(judging, dynamic, "true", NULL, &reason);
    else
        suggest(judging, "spark.executor.instances", count_text(usage->peak_count).text,
                judging->fewer_count > 0 ? count_text(judging->fewer_count).text : NULL, &reason);
}

/* Runs a rule, and returns what it suggests, or else `current`. */
static double apply(const struct judging *judging, const char *setting, double current,
                    double (*judge)(const struct judging *, struct jp_buffer *),
                    struct short_text (*format)(double))
{
    JP_AUTO_BUFFER struct jp_buffer reason = {0};
    if (isnan(current))
        jp_buffer_printf(&reason, "The executors did not report their %s.", setting);
    if (reason.data) {
        lack(judging, reason.data);
        return current;
    }
    const double suggested = judge(judging, &reason);
    suggest(judging, setting, format(current).text, suggested > 0 ? format(suggested).text : NULL,
            &reason);
    return suggested > 0 ? suggested : current;
}

static void explain_short_run(const struct judging *judging)
{
    const struct usage *usage = judging->usage;
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    if (isnan(usage->longest_up) || isnan(usage->task))
        jp_buffer_puts(&text, "The executors did not report their time");
    else if (!judging->is_long)
        jp_buffer_printf(&text,
                         "No executor was up for more than %s, and a run of under a minute "
                         "is mostly start-up",
                         TIME(usage->longest_up));
    else
        jp_buffer_printf(&text, "Tasks ran for only %s in all, which says little of what they need",
                         TIME(usage->task));
    jp_buffer_puts(&text, ", so cores and memory are judged only for a shortage.");
    judging->advice->failed |= text.failed;
    if (!text.failed)
        lack(judging, text.data);
}

void advise(struct advice *advice, const struct usage *usage, bool is_whole, bool has_other_sizes)
{
    const struct request *asked = &usage->asked;
    struct judging judging = {.advice = advice,
                              .usage = usage,
                              .has_other_sizes = has_other_sizes,
                              .is_long = is_whole && usage->longest_up >= LEAST_RUN_MILLIS,
                              .slots = asked->task_cpus >= 1 && asked->cores >= asked->task_cpus
                                           ? floor(asked->cores / asked->task_cpus)
                                           : NAN};
    judging.is_busy = judging.is_long && usage->task >= LEAST_TASK_MILLIS;
    if (is_whole && !judging.is_busy)
        explain_short_run(&judging);
    judging.fewer_count = isnan(judging.slots) ? 0 : find_fewer_count(&judging);
    judging.heap_bytes =
        apply(&judging, usage->is_local ? "spark.driver.memory" : "spark.executor.memory",
              asked->heap_bytes > 0 ? asked->heap_bytes : NAN, judge_heap, memory_text);
    if (usage->is_local) {
        lack(&judging, "In local mode the driver runs the tasks, so there are no executors' cores, "
                       "overhead or number to set.");
        return;
    }
    apply(&judging, "spark.executor.memoryOverhead", asked->overhead_bytes, judge_overhead,
          memory_text);
    if (judging.is_busy)
        apply(&judging, "spark.executor.cores", isnan(judging.slots) ? NAN : asked->cores,
              judge_cores, count_text);
    if (judging.is_long)
        advise_on_count(&judging);
}

#include "profilers/pauses/safepoints.h"

#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

/* A time to safepoint is given if it is known to within this, or to a twentieth of itself. */
#define SYNC_TOLERANCE_NS INT64_C(50000)

/* What lies between two readings, in the terms of the header's diagram. */
struct interval {
    const struct safepoint_reading *last;
    const struct safepoint_reading *next;
    struct safepoint_totals change;   /* Without the time between safepoints. */
    int64_t earlier_end_ns;           /* 0 if no operation says. */
    const struct vm_operation *named; /* Those of the safepoints between that have one. */
    int64_t named_count;
    int64_t unnamed_count;
    const struct vm_operation *own; /* Or NULL. */
    int64_t sync_room_ns;           /* The sum of the longest times that each could have taken. */
};

/* The time that the totals account for. Outside a safepoint, it ends where the last one ended. */
static int64_t accounted_ns(const struct safepoint_ledger *ledger, struct safepoint_totals totals)
{
    return totals.application_ns + totals.held_ns +
           (ledger->held_includes_sync ? 0 : totals.sync_ns);
}

static int64_t length_of(const struct vm_operation *operation)
{
    return operation->end_ns - operation->start_ns;
}

static struct interval survey(const struct safepoint_ledger *ledger,
                              const struct safepoint_reading *next)
{
    const struct safepoint_totals before = ledger->last.totals;
    struct interval in = {
        .last = &ledger->last,
        .next = next,
        .change = {.begun = next->totals.begun - before.begun,
                   .sync_ns = next->totals.sync_ns - before.sync_ns,
                   .held_ns = next->totals.held_ns - before.held_ns},
    };
    const struct vm_operation *first = next->operations;
    const struct vm_operation *end = first + next->operation_count;
    if (first < end && !end[-1].end_ns)
        in.own = --end;
    for (; first < end && first->start_ns < ledger->operations_from; first++)
        if (first->start_ns <= in.last->time_ns && first->end_ns >= in.last->time_ns)
            in.earlier_end_ns = first->end_ns;
    in.named = first;
    in.named_count = end - first;
    if (ledger->has_totals) {
        const int64_t between = JP_MAX(in.change.begun - next->is_in_collection, 0);
        if (in.named_count > between) /* One needed no safepoint, and nothing says which. */
            in.named_count = 0;
        in.unnamed_count = between - in.named_count;
    }
    return in;
}

/* How long the safepoints without an operation took, including their times to safepoint. */
static int64_t remainder_ns(const struct safepoint_ledger *ledger, const struct interval *in)
{
    int64_t left = accounted_ns(ledger, in->change);
    for (int64_t i = 0; i < in->named_count; i++)
        left -= length_of(&in->named[i]);
    if (in->last->is_in_collection)
        left -= (in->earlier_end_ns ? in->earlier_end_ns : in->last->collection.end_ns) -
                (ledger->held_includes_sync ? ledger->earlier.start_ns : in->last->time_ns);
    if (in->own && !ledger->held_includes_sync)
        left -= in->next->time_ns - in->own->start_ns;
    return in->unnamed_count > 0 ? JP_MAX(left, 0) : 0;
}

/* The longest that the next reading's own safepoint could have taken to reach. */
static int64_t own_sync_room_ns(const struct interval *in)
{
    return in->own ? in->next->time_ns - in->own->start_ns : in->change.sync_ns;
}

static void add_sync_room(struct interval *in, int64_t room_ns)
{
    in->sync_room_ns += JP_MIN(room_ns, in->change.sync_ns);
}

/* A safepoint took at most its own length to reach, and at least what the others cannot have. */
static int64_t time_to_safepoint(const struct safepoint_ledger *ledger, const struct interval *in,
                                 int64_t room_ns)
{
    if (!ledger->has_totals || in->change.begun < 1)
        return -1;
    if (in->change.begun == 1)
        return in->change.sync_ns;
    const int64_t most = JP_MIN(room_ns, in->change.sync_ns);
    const int64_t least = JP_MAX(in->change.sync_ns - (in->sync_room_ns - most), 0);
    return most - least <= 2 * JP_MAX(SYNC_TOLERANCE_NS, least / 20)
               ? JP_MIN((least + most) / 2, most)
               : -1;
}

static void finish_earlier(struct safepoint_ledger *ledger, const struct interval *in)
{
    const struct collection *collection = &in->last->collection;
    struct pause pause = ledger->earlier;
    const bool is_alone = ledger->has_totals && in->named_count + in->unnamed_count == 0;
    if (is_alone && ledger->held_includes_sync)
        pause.duration_ns = in->change.held_ns;
    else if (is_alone && ledger->earlier_began_alone)
        pause.duration_ns = pause.to_safepoint_ns + in->change.held_ns;
    else
        pause.duration_ns = JP_MAX(in->earlier_end_ns, collection->end_ns) - pause.start_ns;
    pause.heap_after_bytes = collection->heap_after_bytes;
    /* Later releases put the cause into the operation's name themselves, in this form. */
    const size_t size = strlen(pause.cause);
    if (collection->cause[0] && !strchr(pause.cause, '('))
        snprintf(pause.cause + size, sizeof(pause.cause) - size, " (%s)", collection->cause);
    ledger->found(&pause);
}

static void begin_own(struct safepoint_ledger *ledger, const struct interval *in)
{
    const int64_t sync_ns = time_to_safepoint(ledger, in, own_sync_room_ns(in));
    ledger->earlier_began_alone = in->change.begun == 1;
    ledger->earlier = (struct pause){
        .start_ns = in->own ? in->own->start_ns : in->next->time_ns - JP_MAX(sync_ns, 0),
        .to_safepoint_ns = sync_ns,
    };
    snprintf(ledger->earlier.cause, PAUSE_CAUSE_SIZE, "%s", in->own ? in->own->name : "GC");
}

static void report_named(const struct safepoint_ledger *ledger, const struct interval *in,
                         const struct vm_operation *operation)
{
    const bool is_alone =
        ledger->has_totals && in->change.begun == 1 && !in->last->is_in_collection;
    struct pause pause = {
        .start_ns = operation->start_ns,
        .duration_ns = is_alone ? accounted_ns(ledger, in->change) : length_of(operation),
        .to_safepoint_ns = time_to_safepoint(ledger, in, length_of(operation)),
        .heap_after_bytes = -1,
    };
    snprintf(pause.cause, sizeof(pause.cause), "%s", operation->name);
    ledger->found(&pause);
}

/* When the world was running again before the named safepoint with this index. */
static int64_t gap_start_ns(const struct interval *in, int64_t index)
{
    if (index > 0)
        return in->named[index - 1].end_ns;
    return in->last->is_in_collection ? in->earlier_end_ns : in->last->time_ns;
}

static int64_t gap_end_ns(const struct interval *in, int64_t index)
{
    if (index < in->named_count)
        return in->named[index].start_ns;
    return in->own ? in->own->start_ns : in->next->time_ns;
}

/*
 * The totals tell when the last safepoint ended. Any other is only known to lie in one of the gaps
 * that are long enough for it. False if its neighbours' times are too vague to leave its length.
 */
static bool place_unnamed(const struct safepoint_ledger *ledger, const struct interval *in,
                          struct pause *pause)
{
    if (pause->duration_ns == 0 || (in->last->is_in_collection && !in->earlier_end_ns) ||
        (in->next->is_in_collection && !in->own))
        return false;
    pause->start_ns = ledger->zero_ns + accounted_ns(ledger, in->next->totals) - pause->duration_ns;
    if (!in->next->is_in_collection && pause->start_ns >= gap_start_ns(in, in->named_count))
        return true;

    int64_t end_ns = 0;
    for (int64_t i = in->named_count; i >= 0; i--) {
        if (gap_end_ns(in, i) - gap_start_ns(in, i) < pause->duration_ns)
            continue;
        end_ns = JP_MAX(end_ns, gap_end_ns(in, i));
        pause->start_ns = gap_start_ns(in, i);
    }
    pause->leeway_ns = end_ns - pause->start_ns - pause->duration_ns;
    return end_ns != 0;
}

static void report_between(struct safepoint_ledger *ledger, const struct interval *in,
                           int64_t unnamed_ns)
{
    const struct vm_operation *named = in->named;
    const struct vm_operation *end = named + in->named_count;
    struct pause unnamed = {.duration_ns = unnamed_ns,
                            .to_safepoint_ns = time_to_safepoint(ledger, in, unnamed_ns),
                            .heap_after_bytes = -1,
                            .cause = "Safepoint"};
    if (in->unnamed_count == 1 && place_unnamed(ledger, in, &unnamed)) {
        for (; named < end && named->start_ns < unnamed.start_ns; named++)
            report_named(ledger, in, named);
        ledger->found(&unnamed);
    } else {
        ledger->unresolved_count += in->unnamed_count;
        ledger->unresolved_ns += unnamed_ns;
    }
    for (; named < end; named++)
        report_named(ledger, in, named);
}

/*
 * No reading comes before the time that its totals account for, which bounds `zero_ns`. Up to JDK
 * 12 the totals miss a little at each safepoint, so a close bound also replaces a lower one.
 */
static void adjust_zero(struct safepoint_ledger *ledger, const struct interval *in)
{
    const int64_t accounted = accounted_ns(ledger, in->next->totals);
    if (in->next->is_in_collection && in->change.begun == 1)
        ledger->zero_ns =
            in->next->time_ns - accounted - (ledger->held_includes_sync ? in->change.sync_ns : 0);
    else if (!in->next->is_in_collection && in->named_count > 0 && in->unnamed_count == 0)
        ledger->zero_ns = in->named[in->named_count - 1].end_ns - accounted;
    else
        ledger->zero_ns = JP_MIN(ledger->zero_ns, in->next->time_ns - accounted);
}

/* A safepoint may hold several collections, as when a young one fails and a full one follows. */
static bool continues_collection(const struct safepoint_ledger *ledger, const struct interval *in)
{
    if (!in->last->is_in_collection || !in->next->is_in_collection)
        return false;
    return ledger->has_totals ? in->change.begun == 0
                              : in->own && in->own->start_ns <= in->last->time_ns;
}

/* The JVM counts a safepoint before it stops threads, and adds its time after they go on. */
static bool is_premature(const struct safepoint_ledger *ledger, const struct interval *in)
{
    const bool expects_end = in->change.begun > 0 || in->last->is_in_collection;
    return !in->next->is_in_collection &&
           (in->own || (ledger->has_totals && expects_end && in->change.held_ns == 0));
}

void safepoints_begin(struct safepoint_ledger *ledger, const struct safepoint_reading *reading)
{
    ledger->last = *reading;
    ledger->operations_from = reading->time_ns;
    ledger->zero_ns = reading->time_ns - accounted_ns(ledger, reading->totals);
}

void safepoints_add(struct safepoint_ledger *ledger, const struct safepoint_reading *reading)
{
    struct interval in = survey(ledger, reading);
    if (reading->time_ns < ledger->last.time_ns || is_premature(ledger, &in))
        return;
    if (continues_collection(ledger, &in)) {
        ledger->last.collection = reading->collection;
        return;
    }

    const int64_t unnamed_ns = remainder_ns(ledger, &in);
    add_sync_room(&in, unnamed_ns);
    for (int64_t i = 0; i < in.named_count; i++)
        add_sync_room(&in, length_of(&in.named[i]));
    if (reading->is_in_collection)
        add_sync_room(&in, own_sync_room_ns(&in));
    adjust_zero(ledger, &in);

    if (ledger->last.is_in_collection)
        finish_earlier(ledger, &in);
    report_between(ledger, &in, unnamed_ns);
    if (reading->is_in_collection) {
        begin_own(ledger, &in);
        ledger->operations_from = reading->time_ns;
    } else if (reading->operation_count > 0) {
        const int64_t end_ns = reading->operations[reading->operation_count - 1].end_ns;
        ledger->operations_from = JP_MAX(ledger->operations_from, end_ns);
    }
    ledger->last = *reading;
}

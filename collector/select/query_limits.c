#include "select/query_limits.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/model/call_tree.h"

#include <errno.h>

#define STEPS_BETWEEN_CLOCK_READS 1024
#define ADVICE "use a filter or a shorter range"

static int64_t thread_cpu_millis(void)
{
    return jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID) / JP_NANOS_PER_MILLI;
}

static int verdict(struct query_limits *limits)
{
    if (limits->abandoned && !limits->exceeded) {
        jp_fail(&limits->cause, 0, "the query's client has left");
        limits->exceeded = true;
    }
    return limits->exceeded ? -E2BIG : 0;
}

static int exceed(struct query_limits *limits, size_t limit, const char *what, const char *advice)
{
    if (!limits->exceeded)
        jp_fail(&limits->cause, 0, "the query is over the limit of %zu %s; %s", limit, what,
                advice);
    limits->exceeded = true;
    return -E2BIG;
}

void query_limits_start(struct query_limits *limits)
{
    limits->started_millis = thread_cpu_millis();
}

int query_limits_check_time(struct query_limits *limits)
{
    const int64_t allowed = limits->allowed_millis;
    if (allowed > 0 && thread_cpu_millis() - limits->started_millis > allowed)
        return exceed(limits, (size_t)allowed, "ms of CPU time", ADVICE ", or raise --time-limit");
    return verdict(limits);
}

int query_limits_check_tree(struct query_limits *limits, const struct jp_call_tree *tree)
{
    if (tree->nodes.count > QUERY_MAX_NODES)
        return exceed(limits, QUERY_MAX_NODES, "tree nodes", ADVICE ", or --depth");
    if (tree->names.entries.size > QUERY_MAX_NAME_BYTES)
        return exceed(limits, QUERY_MAX_NAME_BYTES >> 20, "MiB of frame names", ADVICE);
    return query_limits_check_step(limits);
}

int query_limits_check_step(struct query_limits *limits)
{
    return ++limits->steps % STEPS_BETWEEN_CLOCK_READS == 0 ? query_limits_check_time(limits)
                                                            : verdict(limits);
}

int query_limits_check_rows(struct query_limits *limits, size_t rows)
{
    return rows > QUERY_MAX_ROWS ? exceed(limits, QUERY_MAX_ROWS, "rows", ADVICE) : verdict(limits);
}

int query_limits_hold(struct query_limits *limits, size_t bytes)
{
    limits->held_bytes += bytes;
    if (limits->held_bytes > QUERY_MAX_HELD_BYTES)
        return exceed(limits, QUERY_MAX_HELD_BYTES >> 20, "MiB held in memory", ADVICE);
    return verdict(limits);
}

bool query_limits_skips(struct query_limits *limits, const struct jp_record *record)
{
    if (record->is_rollup)
        limits->skipped += (size_t)jp_field_integer(record->json, QUERY_SKIPPED_FIELD);
    if (jp_field_integer(record->json, "encoding") <= JP_PROFILE_ENCODING)
        return false;
    limits->skipped++;
    return true;
}

static ssize_t write_in_time(void *cookie, const char *bytes, size_t size)
{
    const struct limited_output *output = cookie;
    if (query_limits_check_time(output->limits) != 0)
        return 0;
    return (ssize_t)fwrite(bytes, 1, size, output->out);
}

FILE *query_limits_open_output(struct limited_output *output)
{
    return fopencookie(output, "w", (cookie_io_functions_t){.write = write_in_time});
}

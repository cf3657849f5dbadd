#include "query/budget.h"

#include "jvmpulse/call_tree.h"
#include "jvmpulse/clock.h"

#include <errno.h>

#define STEPS_BETWEEN_CLOCK_READS 1024
#define ADVICE "use a filter or a shorter range"

static int64_t thread_cpu_millis(void)
{
    return jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID) / JP_NANOS_PER_MILLI;
}

static int verdict(const struct budget *budget)
{
    return budget->exceeded ? -E2BIG : 0;
}

static int exceed(struct budget *budget, size_t limit, const char *what, const char *advice)
{
    if (!budget->exceeded)
        jp_fail(&budget->cause, 0, "the query is over the limit of %zu %s; %s", limit, what,
                advice);
    budget->exceeded = true;
    return -E2BIG;
}

void budget_start(struct budget *budget)
{
    budget->started_millis = thread_cpu_millis();
}

int budget_check_time(struct budget *budget)
{
    const int64_t allowed = budget->allowed_millis;
    if (allowed > 0 && thread_cpu_millis() - budget->started_millis > allowed)
        return exceed(budget, (size_t)allowed, "ms of CPU time", ADVICE ", or raise --time-limit");
    return verdict(budget);
}

int budget_check_tree(struct budget *budget, const struct jp_call_tree *tree)
{
    if (tree->nodes.count > QUERY_MAX_NODES)
        return exceed(budget, QUERY_MAX_NODES, "tree nodes", ADVICE ", or --depth");
    if (tree->names.entries.size > QUERY_MAX_NAME_BYTES)
        return exceed(budget, QUERY_MAX_NAME_BYTES >> 20, "MiB of frame names", ADVICE);
    return ++budget->steps % STEPS_BETWEEN_CLOCK_READS == 0 ? budget_check_time(budget)
                                                            : verdict(budget);
}

int budget_check_rows(struct budget *budget, size_t rows)
{
    return rows > QUERY_MAX_ROWS ? exceed(budget, QUERY_MAX_ROWS, "rows", ADVICE) : verdict(budget);
}

int budget_hold(struct budget *budget, size_t bytes)
{
    budget->held_bytes += bytes;
    if (budget->held_bytes > QUERY_MAX_HELD_BYTES)
        return exceed(budget, QUERY_MAX_HELD_BYTES >> 20, "MiB held in memory", ADVICE);
    return verdict(budget);
}

bool budget_skips(struct budget *budget, const struct jp_record *record)
{
    if (jp_field_integer(record->json, "encoding") <= JP_PROFILE_ENCODING)
        return false;
    budget->skipped++;
    return true;
}

static ssize_t write_in_time(void *cookie, const char *bytes, size_t size)
{
    const struct budget_output *output = cookie;
    if (budget_check_time(output->budget) != 0)
        return 0;
    return (ssize_t)fwrite(bytes, 1, size, output->out);
}

FILE *budget_open_output(struct budget_output *output)
{
    return fopencookie(output, "w", (cookie_io_functions_t){.write = write_in_time});
}

#include "select/durations.h"

#include <string.h>

/* Longer than any call, and short enough to be rounded up. */
#define MAX_DIGITS 18

const char *kind_without_prefix(const char *kind)
{
    const size_t size = strlen(JP_CALLS_PREFIX);
    return strncmp(kind, JP_CALLS_PREFIX, size) == 0 ? kind + size : kind;
}

int64_t duration_parse(const char *label)
{
    int64_t nanos = 0;
    int digits = 0;
    for (; digits < MAX_DIGITS && label[digits] >= '0' && label[digits] <= '9'; digits++)
        nanos = nanos * 10 + (label[digits] - '0');
    return digits > 0 && !label[digits] ? nanos : -1;
}

/* In units of jp_duration_step(). Under a millisecond there are only ten durations anyway. */
static const int64_t coarse_steps[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                       12, 15, 20, 25, 30, 40, 50, 60, 80, 100};

int64_t duration_coarse_floor(int64_t nanos)
{
    const int64_t unit = jp_duration_step(nanos);
    const int64_t *step = coarse_steps;
    while (step[1] <= nanos / unit)
        step++;
    return *step * unit;
}

int64_t duration_coarse_ceiling(int64_t nanos)
{
    const int64_t unit = jp_duration_step(nanos);
    const int64_t *step = coarse_steps;
    while (*step * unit < nanos)
        step++;
    return *step * unit;
}

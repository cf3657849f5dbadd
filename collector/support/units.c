#include "support/units.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

struct short_text format_time(int64_t epoch_millis)
{
    struct short_text result = {"?"};
    const time_t seconds = epoch_millis / 1000;
    struct tm parts;
    if (gmtime_r(&seconds, &parts))
        strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

struct short_text format_time_millis(int64_t epoch_millis)
{
    struct short_text result = format_time(epoch_millis);
    char *zone = strchr(result.text, 'Z');
    if (zone)
        snprintf(zone, sizeof(".000Z"), ".%03uZ", (unsigned)((uint64_t)epoch_millis % 1000));
    return result;
}

static struct short_text format_scaled(double value, double step, const char *const units[4])
{
    int unit = 0;
    for (; unit < 3 && value >= step; unit++)
        value /= step;
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.*f %s", unit > 0 ? 2 : 0, value, units[unit]);
    return result;
}

struct short_text format_nanos(double nanos)
{
    return format_scaled(nanos, 1000, (const char *const[]){"ns", "us", "ms", "s"});
}

struct short_text format_span(double millis)
{
    const double seconds = millis / 1000;
    struct short_text result;
    if (seconds < 1)
        snprintf(result.text, sizeof(result.text), "%.0f ms", millis);
    else if (seconds < 120)
        snprintf(result.text, sizeof(result.text), "%.1f s", seconds);
    else if (seconds < 7200)
        snprintf(result.text, sizeof(result.text), "%.1f min", seconds / 60);
    else
        snprintf(result.text, sizeof(result.text), "%.1f h", seconds / 3600);
    return result;
}

struct short_text format_exact_millis(uint64_t nanos)
{
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%" PRIu64 ".%06" PRIu64, nanos / JP_NANOS_PER_MILLI,
             nanos % JP_NANOS_PER_MILLI);
    return result;
}

struct short_text format_duration_flag(int64_t nanos)
{
    const double millis = (double)nanos / JP_NANOS_PER_MILLI;
    struct short_text result;
    snprintf(result.text, sizeof(result.text), millis < 1000 ? "%.10gms" : "%.10gs",
             millis < 1000 ? millis : millis / 1000);
    return result;
}

struct short_text format_bytes(double bytes)
{
    return format_scaled(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB"});
}

struct short_text format_value(const char *unit, uint64_t value)
{
    if (strcmp(unit, "nanoseconds") == 0)
        return format_nanos((double)value);
    if (strcmp(unit, "bytes") == 0)
        return format_bytes((double)value);
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%" PRIu64, value);
    return result;
}

struct short_text format_share(uint64_t part, uint64_t whole)
{
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%.1f%%",
             100.0 * (double)part / (double)JP_MAX(whole, 1));
    return result;
}

struct short_text format_difference(const char *unit, uint64_t before, uint64_t now)
{
    const char *sign = now > before ? "+" : "-";
    struct short_text text;
    snprintf(text.text, sizeof(text.text), "%s%.38s", now == before ? "" : sign,
             format_value(unit, now > before ? now - before : before - now).text);
    return text;
}

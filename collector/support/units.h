/* Times, sizes and shares in the form that people read. */
#pragma once

#include <stdint.h>

struct short_text {
    char text[40];
};

/* RFC 3339 in UTC, to the second. */
struct short_text format_time(int64_t epoch_millis);
/* The same, to the millisecond. */
struct short_text format_time_millis(int64_t epoch_millis);
/* With a unit that suits the size, such as "1.25 ms". */
struct short_text format_nanos(double nanos);
/* For long times, such as "45.0 s", "12.5 min" and "3.2 h". */
struct short_text format_span(double millis);
/* Milliseconds for JSON and CSV: exact to the nanosecond, which a double would not be. */
struct short_text format_exact_millis(uint64_t nanos);
/* As a flag takes it, such as "1.3ms". */
struct short_text format_duration_flag(int64_t nanos);
struct short_text format_bytes(double bytes);
/* A value in "nanoseconds" or "bytes" as above, and any other as a plain number. */
struct short_text format_value(const char *unit, uint64_t value);
/* The difference of two such values, with its sign. */
struct short_text format_difference(const char *unit, uint64_t before, uint64_t now);
/* Such as "12.5%". */
struct short_text format_share(uint64_t part, uint64_t whole);

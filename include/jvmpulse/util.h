/* Small macros that every part uses. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

#define JP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define JP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define JP_MAX(a, b) ((a) > (b) ? (a) : (b))
#define JP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define JP_EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))
#define JP_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

static inline void jp_free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

/* Frees a pointer at the end of its scope. For JSON values, use jansson's json_auto_t. */
#define JP_AUTO_FREE __attribute__((cleanup(jp_free_indirect)))

/* For sums of untrusted values: stops at the largest number that JSON readers take. */
static inline uint64_t jp_add_capped(uint64_t a, uint64_t b)
{
    uint64_t sum;
    return __builtin_add_overflow(a, b, &sum) || sum > INT64_MAX ? INT64_MAX : sum;
}

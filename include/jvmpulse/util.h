/* Small macros that every part uses. */
#pragma once

#include <stdlib.h>

#define JP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define JP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define JP_MAX(a, b) ((a) > (b) ? (a) : (b))
#define JP_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

static inline void jp_free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

/* Frees a pointer at the end of its scope. For JSON values, use jansson's json_auto_t. */
#define JP_AUTO_FREE __attribute__((cleanup(jp_free_indirect)))

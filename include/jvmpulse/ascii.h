/*
 * <ctype.h> and strcasecmp() for ASCII. Those follow the locale, which the JVM takes from its
 * environment: in a Turkish one, for example, 'I' is not the capital of 'i'.
 */
#pragma once

#include <stdbool.h>

static inline bool jp_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool jp_is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static inline bool jp_is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static inline bool jp_is_alpha(char c)
{
    return jp_is_upper(c) || jp_is_lower(c);
}

static inline bool jp_is_alnum(char c)
{
    return jp_is_alpha(c) || jp_is_digit(c);
}

static inline bool jp_is_xdigit(char c)
{
    return jp_is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
}

static inline bool jp_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline char jp_to_lower(char c)
{
    return (char)(jp_is_upper(c) ? c - 'A' + 'a' : c);
}

static inline bool jp_starts_with_ignoring_case(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (jp_to_lower(*text) != jp_to_lower(*prefix))
            return false;
    return true;
}

static inline bool jp_equals_ignoring_case(const char *a, const char *b)
{
    return jp_starts_with_ignoring_case(a, b) && jp_starts_with_ignoring_case(b, a);
}

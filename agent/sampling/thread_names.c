#include "sampling/thread_names.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

#define SEPARATORS "-_#.: /"
#define DIGITS "0123456789"

enum {
    SHORTEST_HASH = 6,
    SHORTEST_NUMBER = 8,
    /* No word has so many hex digits in a row, so these need no digit and no end of their own. */
    UNMISTAKABLE_HASH = 16,
    SHORTEST_WORD = 4,
    ULID_LENGTH = 26,
    COLONS_IN_MAC_ADDRESS = 5,
};

/* This file runs inside Thread.setName, where strspn() would spend long on setting up each call. */
static inline size_t span(const char *at, bool (*accepts)(char c))
{
    size_t length = 0;
    while (accepts(at[length]))
        length++;
    return length;
}

static bool is_lower_hex(char c)
{
    return jp_is_xdigit(c) && !jp_is_upper(c);
}

static bool is_upper_hex(char c)
{
    return jp_is_xdigit(c) && !jp_is_lower(c);
}

static bool is_ulid_digit(char c)
{
    return jp_is_digit(c) || (jp_is_upper(c) && c != 'I' && c != 'L' && c != 'O' && c != 'U');
}

static bool is_hex_or_colon(char c)
{
    return jp_is_xdigit(c) || c == ':';
}

/* A hash is in one letter case, which a name such as `Db2Feed` is not. */
static size_t hex_length(const char *at)
{
    const size_t lower = span(at, is_lower_hex);
    const size_t upper = span(at, is_upper_hex);
    return JP_MAX(lower, upper);
}

/* In a form, `#` is a digit, `%` a hex digit, and `-` a hyphen or an underscore. */
static size_t form_length(const char *at, const char *form)
{
    size_t length = 0;
    for (; form[length]; length++) {
        const char c = at[length];
        const char mark = form[length];
        if (!(mark == '#'   ? jp_is_digit(c)
              : mark == '%' ? jp_is_xdigit(c)
                            : c == mark || (mark == '-' && c == '_')))
            return 0;
    }
    return length;
}

/* Only ISO 8601's has letters. The numbers of any other are dropped one by one, as counters. */
static size_t timestamp_length(const char *at)
{
    size_t length = form_length(at, "####-##-##T##");
    if (!length)
        length = form_length(at, "########T##");
    if (!length)
        return 0;
    while (jp_is_digit(at[length]) ||
           (at[length] && strchr(":.+-", at[length]) && jp_is_digit(at[length + 1])))
        length++;
    return length + (at[length] == 'Z');
}

static size_t ulid_length(const char *at)
{
    const size_t length = span(at, is_ulid_digit);
    return length == ULID_LENGTH && jp_is_digit(*at) ? length : 0;
}

/* IPv6 or MAC. An IPv4 address is four counters. */
static size_t address_length(const char *at)
{
    size_t length = span(at, is_hex_or_colon);
    while (length > 0 && at[length - 1] == ':')
        length--;
    size_t colons = 0;
    bool has_gap = false;
    for (size_t i = 0; i < length; i++) {
        colons += at[i] == ':';
        has_gap |= i > 0 && at[i] == ':' && at[i - 1] == ':';
    }
    if (colons < 2)
        return 0;
    const bool is_shortened = has_gap && strcspn(at, DIGITS) < length;
    const bool has_start = *at != ':' || at[1] == ':';
    return has_start && (is_shortened || colons >= COLONS_IN_MAC_ADDRESS) ? length : 0;
}

/* `facade`, `feed01` and `add2db` are all hex digits too. */
static bool reads_as_word(const char *at, size_t length)
{
    const size_t letters = strcspn(at, DIGITS);
    if (letters >= length)
        return true;
    if (letters >= SHORTEST_WORD && letters + span(at + letters, jp_is_digit) == length)
        return true;
    return letters > 1 && at[letters] == '2' &&
           letters + 1 + strcspn(at + letters + 1, DIGITS) >= length;
}

static size_t hash_length(const char *name, const char *at)
{
    if (at[0] == '0' && at[1] == 'x' && hex_length(at + 2))
        return 2 + hex_length(at + 2);
    const size_t length = hex_length(at);
    if (span(at, jp_is_digit) == length)
        return length >= SHORTEST_NUMBER ? length : 0;
    /* Object.toString() leaves out leading zeros. */
    const size_t shortest = at > name && at[-1] == '@' ? SHORTEST_WORD : SHORTEST_HASH;
    return length >= shortest && !reads_as_word(at, length) ? length : 0;
}

/* For an identifier that is a whole word. */
static size_t word_id_length(const char *name, const char *at)
{
    const size_t lengths[] = {ulid_length(at), address_length(at), hash_length(name, at)};
    for (size_t i = 0; i < JP_COUNT(lengths); i++)
        if (lengths[i] && !jp_is_alnum(at[lengths[i]]))
            return lengths[i];
    return 0;
}

/*
 * The length of the UUID, ULID, hash, address or timestamp that starts at `at`, a place within
 * `name`. It is 0 if none does, and never 1.
 */
static size_t name_id_length(const char *name, const char *at)
{
    if (!jp_is_xdigit(*at) && *at != ':')
        return 0;
    size_t length = form_length(at, "%%%%%%%%-%%%%-%%%%-%%%%-%%%%%%%%%%%%");
    if (!length)
        length = timestamp_length(at);
    if (!length && (at == name || !jp_is_alnum(at[-1])))
        length = word_id_length(name, at);
    if (!length && hex_length(at) >= UNMISTAKABLE_HASH)
        length = hex_length(at);
    /* Such as the milliseconds in `at1700000000000ms`. */
    if (!length && span(at, jp_is_digit) > SHORTEST_NUMBER)
        length = span(at, jp_is_digit);
    return length;
}

/*
 * A counter is a number that ends a word: `pool-1-thread-3`, `GC Thread#0`, `qtp1234-56`. Digits
 * within a word stay (`Log4j`), as does a single one after a letter in mid-name (`C2 Compiler`).
 */
static size_t counter_length(const char *name, const char *at)
{
    const size_t digits = span(at, jp_is_digit);
    if (digits == 0 || jp_is_alpha(at[digits]))
        return 0;
    const int joined = at > name && jp_is_alpha(at[-1]);
    return joined && digits == 1 && at[1] ? 0 : digits;
}

/*
 * Makes a counter of each, which then goes with its separator as any other does. One that runs on
 * into a word goes at once. Tells whether there was any.
 */
static bool turn_ids_into_counters(char *name)
{
    bool found = false;
    for (char *at = name; *at;) {
        const size_t length = name_id_length(name, at);
        if (!length) {
            at++;
            continue;
        }
        const size_t digits = jp_is_alpha(at[length]) ? 0 : 2;
        memmove(at + digits, at + length, strlen(at + length) + 1);
        memset(at, '0', digits);
        at += digits;
        found = true;
    }
    return found;
}

/* False if the name is all counters. It then stays whole. */
static bool drop_counters(char *name)
{
    char *out = name;
    const char *in = name;
    while (*in) {
        const size_t counter = counter_length(name, in);
        if (counter == 0) {
            const size_t digits = span(in, jp_is_digit);
            for (size_t kept = digits ? digits : 1; kept > 0; kept--)
                *out++ = *in++;
            continue;
        }
        in += counter;
        if (out > name && strchr(SEPARATORS, out[-1]))
            out--;
        else if (out == name)
            in += strspn(in, SEPARATORS);
    }
    if (out > name)
        *out = '\0';
    return out > name;
}

void thread_name_without_ids(const char *name, char label[THREAD_NAME_SIZE])
{
    const size_t length = strnlen(name, THREAD_NAME_SIZE - 1);
    memcpy(label, name, length);
    label[length] = '\0';
    const bool had_ids = turn_ids_into_counters(label);
    if (!drop_counters(label) && had_ids)
        snprintf(label, THREAD_NAME_SIZE, "[id]");
}

void name_mask_ids(char *name)
{
    turn_ids_into_counters(name);
    for (char *at = name; *at;) {
        const size_t counter = counter_length(name, at);
        if (counter) {
            *at = '*';
            memmove(at + 1, at + counter, strlen(at + counter) + 1);
        }
        at += JP_MAX(span(at, jp_is_digit), 1);
    }
}

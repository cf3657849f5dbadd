#include "profilers/methods/pattern.h"

/* Follows every way through the pattern at once, so that no input makes matching slow. */
struct matcher {
    const char *pattern;
    size_t length;
    size_t end; /* No position from here on is reached; 0 once the match has failed. */
    bool reached[PATTERN_MAX_LENGTH + 1];
};

static void reach(struct matcher *matcher, size_t position)
{
    do {
        matcher->reached[position] = true;
        matcher->end = JP_MAX(matcher->end, position + 1);
    } while (matcher->pattern[position++] == '*');
}

static size_t separator_length(const char *pattern)
{
    if (pattern[0] == ':' && pattern[1] == ':')
        return 2;
    return pattern[0] == '.' || pattern[0] == '/';
}

static void step(struct matcher *matcher, char letter, bool ends_class_name)
{
    size_t position = matcher->end;
    matcher->end = 0;
    while (position--) { /* Backwards, because positions only move forwards. */
        if (!matcher->reached[position])
            continue;
        matcher->reached[position] = false;
        const char wanted = matcher->pattern[position];
        const size_t separator = separator_length(matcher->pattern + position);
        if (wanted == '*' || (separator && letter == '$' && ends_class_name))
            reach(matcher, position);
        if (separator && (letter == '.' || letter == '/' || letter == '$'))
            reach(matcher, position + separator);
        else if (wanted && wanted == letter)
            reach(matcher, position + 1);
    }
}

static void match_class(struct matcher *matcher, const char *pattern, struct cursor name)
{
    matcher->pattern = pattern;
    matcher->length = strlen(pattern);
    matcher->end = 0;
    if (matcher->length > PATTERN_MAX_LENGTH)
        return;
    memset(matcher->reached, 0, matcher->length + 1);
    reach(matcher, 0);
    while (name.left && matcher->end) {
        const char letter = (char)cursor_u8(&name);
        step(matcher, letter, !name.left);
    }
    step(matcher, '.', false);
}

bool pattern_matches(const char *pattern, struct cursor class_name, struct cursor method_name)
{
    struct matcher matcher;
    match_class(&matcher, pattern, class_name);
    while (method_name.left && matcher.end)
        step(&matcher, (char)cursor_u8(&method_name), false);
    return matcher.end > matcher.length;
}

bool pattern_may_match_class(const char *pattern, struct cursor class_name)
{
    struct matcher matcher;
    match_class(&matcher, pattern, class_name);
    return matcher.end > 0;
}

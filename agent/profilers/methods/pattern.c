#include "profilers/methods/pattern.h"

#include "jvmpulse/descriptor.h"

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

/* Modified UTF-8 has two surrogates of three bytes each where UTF-8 has four bytes. */
static bool take_surrogates(struct cursor *name, uint8_t utf8[4])
{
    const uint8_t *at = name->at;
    if (name->left < 6 || at[0] != 0xed || (at[1] & 0xf0) != 0xa0 || at[3] != 0xed ||
        (at[4] & 0xf0) != 0xb0)
        return false;
    const uint32_t high = (at[1] & 0x0fU) << 6 | (at[2] & 0x3fU);
    const uint32_t low = (at[4] & 0x0fU) << 6 | (at[5] & 0x3fU);
    const uint32_t code = 0x10000 + (high << 10 | low);
    utf8[0] = 0xf0 | code >> 18;
    for (int i = 1; i < 4; i++)
        utf8[i] = 0x80 | (code >> (18 - 6 * i) & 0x3f);
    cursor_take(name, 6);
    return true;
}

enum name_kind {
    CLASS_NAME,
    METHOD_NAME,
    TYPE_NAME, /* The match may also begin after any dot or `$`. */
};

static void match_name(struct matcher *matcher, struct cursor name, enum name_kind kind)
{
    while (name.left && (matcher->end || kind == TYPE_NAME)) {
        uint8_t utf8[4];
        if (take_surrogates(&name, utf8)) {
            for (size_t i = 0; i < sizeof(utf8); i++)
                step(matcher, (char)utf8[i], false);
            continue;
        }
        const char letter = (char)cursor_u8(&name);
        step(matcher, letter, kind == CLASS_NAME && !name.left);
        if (kind == TYPE_NAME && (letter == '.' || letter == '$'))
            reach(matcher, 0);
    }
}

static void begin(struct matcher *matcher, const char *pattern)
{
    matcher->pattern = pattern;
    matcher->length = strlen(pattern);
    matcher->end = 0;
    if (matcher->length > PATTERN_MAX_LENGTH)
        return;
    memset(matcher->reached, 0, matcher->length + 1);
    reach(matcher, 0);
}

static void match_class(struct matcher *matcher, const char *pattern, struct cursor name)
{
    begin(matcher, pattern);
    match_name(matcher, name, CLASS_NAME);
    step(matcher, '.', false);
}

/* The parenthesis that opens the parameter types, or NULL. */
static const char *types_in(const char *pattern)
{
    const char *open = strrchr(pattern, '(');
    return open && open[strlen(open) - 1] == ')' ? open : NULL;
}

/*
 * Copies the type at `*at` as a descriptor would have it, without spaces or type arguments and with
 * `[]` for `...`. Moves to the comma or parenthesis after it.
 */
static void take_type(const char **at, char type[PATTERN_MAX_LENGTH + 1])
{
    char *out = type;
    for (int depth = 0; (*at)[1] && (depth > 0 || **at != ','); ++*at) {
        depth += **at == '<';
        if (depth == 0 && **at != ' ')
            *out++ = **at;
        depth -= **at == '>';
    }
    *out = '\0';
    if (out - type > 3 && strcmp(out - 3, "...") == 0)
        memcpy(out - 3, "[]", sizeof("[]"));
}

/* Both lists are in parentheses. */
static bool types_match(const char *wanted, const char *actual)
{
    for (actual++;; actual += *actual == ',') {
        char type[PATTERN_MAX_LENGTH + 1];
        wanted++;
        take_type(&wanted, type);
        const bool is_last = *wanted != ',';
        if (is_last && strcmp(type, "..") == 0)
            return true;
        const struct cursor name = {(const uint8_t *)actual, strcspn(actual, ",)"), false};
        actual += name.left;
        struct matcher matcher;
        begin(&matcher, type);
        match_name(&matcher, name, TYPE_NAME);
        if (matcher.end <= matcher.length || !name.left != !*type)
            return false;
        if (is_last)
            return *actual != ',';
    }
}

static bool descriptor_matches(const char *types, struct cursor descriptor)
{
    JP_AUTO_BUFFER struct jp_buffer actual = {0};
    jp_put_parameter_types(&actual, (const char *)descriptor.at, descriptor.left);
    return !actual.failed && actual.size && types_match(types, actual.data);
}

bool pattern_matches(const char *pattern, struct cursor class_name, struct cursor method_name,
                     const struct cursor *descriptor)
{
    struct matcher matcher;
    match_class(&matcher, pattern, class_name);
    match_name(&matcher, method_name, METHOD_NAME);
    /* A name can hold parentheses itself, as one in Kotlin's backticks does. */
    if (matcher.end > matcher.length)
        return true;
    const char *types = matcher.end ? types_in(pattern) : NULL;
    return types && matcher.reached[types - pattern] &&
           (!descriptor || descriptor_matches(types, *descriptor));
}

bool pattern_may_match_class(const char *pattern, struct cursor class_name)
{
    struct matcher matcher;
    match_class(&matcher, pattern, class_name);
    return matcher.end > 0;
}

const char *pattern_advice(const char *pattern)
{
    if (types_in(pattern))
        return "a pattern must match the whole of package.Class.method, and every parameter type";
    if (strpbrk(pattern, "()"))
        return "its parameter types lack a parenthesis";
    return "a pattern must match the whole of package.Class.method";
}

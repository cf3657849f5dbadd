/*
 * spark-sql, the Thrift server and their like make each statement the job's description, and set
 * nothing else that tells it from one that a person wrote. So the text's shape decides. A statement
 * that has run is valid SQL, and so its first word has the company that the grammar demands:
 * "update t set a = 1" is a statement, and "Update daily totals" cannot be one.
 */
#include "integrations/spark/driver/private_text.h"

#include "jvm/jvm.h"
#include "jvmpulse/ascii.h"
#include "jvmpulse/buffer.h"

enum {
    LONG_TEXT = 250, /* It may have been cut before the words that would show it to be SQL. */
    MAX_OPERATOR = 64,
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A token is a word, a number or one other character. Lists of them are joined by spaces. */

static bool is_letter(char c)
{
    return jp_is_alpha(c) || (c & 0x80);
}

static bool is_in_word(char c)
{
    return is_letter(c) || jp_is_digit(c) || c == '_';
}

/* 0 unless the text starts with a space. Since version 4, Spark's parser takes Unicode's too. */
static size_t size_of_space(const char *text)
{
    static const char *const spaces[] = {
        "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
        "\u2007", "\u2008", "\u2009", "\u200a", "\u2028", "\u202f", "\u205f", "\u3000",
    };
    for (size_t i = 0; (*text & 0x80) && i < JP_COUNT(spaces); i++)
        if (starts_with(text, spaces[i]))
            return strlen(spaces[i]);
    return jp_is_space(*text);
}

/* Empty at the text's end. */
static struct jp_span take_token(const char **at)
{
    for (size_t size; (size = size_of_space(*at)) > 0;)
        *at += size;
    const char *start = *at;
    while (is_in_word(**at) && !size_of_space(*at))
        ++*at;
    *at += *at == start && **at;
    return (struct jp_span){start, (size_t)(*at - start)};
}

static bool is_among(struct jp_span token, const char *list)
{
    for (size_t size; (size = strcspn(list, " ")) > 0; list += size + (list[size] == ' ')) {
        size_t same = 0;
        while (size == token.size && same < size &&
               jp_to_lower(token.data[same]) == jp_to_lower(list[same]))
            same++;
        if (same == size)
            return true;
    }
    return false;
}

/* A quote that nothing closes is an apostrophe. */
static bool has_token(const char *text, const char *list)
{
    for (struct jp_span token; (token = take_token(&text)).size;)
        if (is_among(token, list) && (*token.data != '\'' || strchr(text, '\'')))
            return true;
    return false;
}

static bool starts_comment(const char *text)
{
    return (text[0] == '-' && text[1] == '-') || (text[0] == '/' && text[1] == '*');
}

/* Such a text has no literal, and reads no table. */
static bool is_only_words(const char *text, size_t least)
{
    for (const char *at = text; *at; at++)
        if (!is_letter(*at) && *at != ' ')
            return false;
    size_t count = 0;
    for (const char *at = text; take_token(&at).size;)
        count++;
    return count >= least &&
           !has_token(text, "select from join union using table compute partitions rename");
}

/* An expression or table may be followed by its alias, but only a keyword can come after both. */
static bool starts_with_three_names(const char *text)
{
    static const char keywords[] =
        "all and anti any as between by case cluster collate cross distinct distribute div except "
        "exists from full group having ilike in inner intersect interval is join lateral left like "
        "limit minus natural not offset or order pivot qualify regexp right rlike select semi sort "
        "table tablesample union unpivot values where window with";
    for (int i = 0; i < 3; i++) {
        const struct jp_span token = take_token(&text);
        if (!token.size || !is_in_word(*token.data) || is_among(token, keywords))
            return false;
    }
    return true;
}

static bool is_no_select(const char *rest)
{
    return is_only_words(rest, 0) || starts_with_three_names(rest);
}

static bool is_no_relation(const char *rest)
{
    return is_only_words(rest, 2) || starts_with_three_names(rest);
}

static bool is_no_definition(const char *rest)
{
    return is_only_words(rest, 2);
}

#define QUOTES "' \" `"
#define QUERIES "select values table from with map reduce"

/* What is NULL makes no demand. */
static const struct form {
    const char *first;
    const char *second;
    const char *later[2];               /* One of each comes after those. */
    bool (*is_prose)(const char *rest); /* Has the last word. */
} forms[] = {
    {"select", .is_prose = is_no_select},
    {"from", .later = {"select insert using |"}},
    {"from table values", .is_prose = is_no_relation},
    {"with", .later = {"(", QUERIES}},
    {"map reduce", .later = {"using", QUOTES}},
    {"insert", "into overwrite with", .later = {QUERIES " = " QUOTES}},
    {"update", .later = {"set", "="}},
    {"delete", .second = "from"},
    {"merge", "into with", .later = {"using"}},
    {"create replace alter drop truncate analyze refresh cache uncache msck repair fsck restore "
     "reorg",
     "or table tables view temp temporary global external materialized streaming lazy repair "
     "database schema namespace function index variable",
     .is_prose = is_no_definition},
    {"load", "data", .later = {"inpath"}},
    {"copy", "into", .later = {"from"}},
    {"convert", "to", .later = {"delta"}},
    {"execute", .second = "immediate"},
    {"declare", .later = {"default ="}},
    {"set", .later = {"="}},
    {"call", .later = {"("}},
    {"begin", .later = {";"}},
    {"explain show describe desc comment refresh optimize vacuum restore generate",
     .later = {"select where = " QUOTES}},
};

static bool is_long(const char *text)
{
    return strnlen(text, LONG_TEXT) == LONG_TEXT;
}

static bool has_form(const char *rest, const struct form *form)
{
    if (is_long(rest) && !form->is_prose)
        return true;
    if (form->second) {
        const struct jp_span second = take_token(&rest);
        if (!is_among(second, form->second))
            return starts_comment(second.data); /* Such as a hint. */
    }
    for (size_t i = 0; i < JP_COUNT(form->later); i++)
        if (form->later[i] && !has_token(rest, form->later[i]))
            return false;
    return !form->is_prose || !form->is_prose(rest);
}

static bool is_statement(const char *text)
{
    struct jp_span first = take_token(&text);
    while (*first.data == '(')
        first = take_token(&text);
    /* One line of dashes and words has no statement after it. */
    if (starts_comment(first.data))
        return *first.data == '/' || is_long(text) || strpbrk(text, "\r\n");
    for (size_t i = 0; i < JP_COUNT(forms); i++)
        if (is_among(first, forms[i].first) && has_form(text, &forms[i]))
            return true;
    return false;
}

/* In the middle of a sentence, the other verbs are too common, and so is a `select` by itself. */
static bool is_statement_after_word(const char *text)
{
    const char *rest = text;
    const struct jp_span verb = take_token(&rest);
    return (is_among(verb, "insert update delete merge") ||
            (is_among(verb, "select") && (is_long(rest) || has_token(rest, "from")))) &&
           is_statement(text);
}

/* Fixed words that Spark follows with a plan or with paths, and Synapse with a notebook's cell. */
static size_t size_of_own_words(const char *text)
{
    static const struct {
        const char *words;
        const char *next;
    } openings[] = {{"Spark Connect", " - "},
                    {"Listing leaf files and directories", " for "},
                    {"Job group for statement ", ":"}};
    for (size_t i = 0; i < JP_COUNT(openings); i++) {
        if (!starts_with(text, openings[i].words))
            continue;
        size_t size = strlen(openings[i].words);
        size += strspn(text + size, "0123456789");
        if (starts_with(text + size, openings[i].next))
            return size;
    }
    return 0;
}

/* A quote before a space is taken to be a closing one. */
static bool ends_prefix(const char *at)
{
    return strchr(":;]\n", *at) || (strchr("\"'", *at) && at[1] != ' ');
}

size_t spark_text_public_size(const char *text)
{
    size_t size = strnlen(text, SPARK_TEXT_MAX);
    /* A statement may follow a prefix, as in "Delta: ...", or be quoted in a line of code. */
    for (size_t i = 0; i < size; i++) {
        const bool starts_part = i == 0 || ends_prefix(text + i - 1);
        if (!starts_part && !strchr(" \t=(", text[i - 1]))
            continue;
        const size_t own = size_of_own_words(text + i);
        if (own)
            return JP_MIN(i + own, SPARK_TEXT_MAX);
        if (starts_part ? is_statement(text + i) : is_statement_after_word(text + i))
            return 0;
    }
    while (size > 0 && jvm_continues_character(text + size))
        size--;
    return size;
}

size_t spark_operator_public_size(const char *name)
{
    static const char sources[] = "parquet orc csv json text avro xml binaryFile hive ExistingRDD "
                                  "OneRowRelation JDBCRelation";
    const char *rest = name;
    const struct jp_span first = take_token(&rest);
    if (!jp_is_alpha(*name) || first.size > MAX_OPERATOR || (*rest && !jp_is_space(*rest)))
        return 0;
    /* A command is named after its class. */
    const struct jp_span second = take_token(&rest);
    const bool has_two_words =
        (is_among(first, "Scan") && is_among(second, sources)) ||
        (is_among(first, "Execute") && jp_is_upper(*second.data) && second.size <= MAX_OPERATOR);
    return has_two_words && (!*rest || strchr(" ([", *rest)) ? (size_t)(rest - name) : first.size;
}

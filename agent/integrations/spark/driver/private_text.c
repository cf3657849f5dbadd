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
    MAX_PREFIXES = 4,
    MAX_OPERATOR = 64,
};

/* A token is a word, a number or one other character. Lists of them are joined by spaces. */

static bool is_letter(char c)
{
    return jp_is_alpha(c) || (c & 0x80);
}

static bool is_in_word(char c)
{
    return is_letter(c) || jp_is_digit(c) || c == '_';
}

/* Empty at the text's end. */
static struct jp_span take_token(const char **at)
{
    while (jp_is_space(**at))
        ++*at;
    const char *start = *at;
    while (is_in_word(**at))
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
    {"insert", "into overwrite", .later = {QUERIES}},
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
    {"call", .later = {"(", "= " QUOTES}},
    {"begin", .later = {";"}},
    {"explain show describe desc comment refresh optimize vacuum restore generate",
     .later = {"select where " QUOTES}},
};

static bool has_form(const char *rest, const struct form *form)
{
    if (strnlen(rest, LONG_TEXT) == LONG_TEXT && !form->is_prose)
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
        return *first.data == '/' || strpbrk(text, "\r\n") || strlen(text) >= LONG_TEXT;
    for (size_t i = 0; i < JP_COUNT(forms); i++)
        if (is_among(first, forms[i].first) && has_form(text, &forms[i]))
            return true;
    return false;
}

/* Spark's own words, which it follows with a plan or with paths. */
static size_t size_of_own_words(const char *text)
{
    static const struct {
        const char *words;
        const char *next;
    } openings[] = {{"Spark Connect", " - "}, {"Listing leaf files and directories", " for "}};
    for (size_t i = 0; i < JP_COUNT(openings); i++) {
        const size_t size = strlen(openings[i].words);
        if (strncmp(text, openings[i].words, size) == 0 &&
            strncmp(text + size, openings[i].next, strlen(openings[i].next)) == 0)
            return size;
    }
    return 0;
}

size_t spark_text_public_size(const char *text)
{
    /* Libraries put their own words before the description that they find: "Delta: ...". */
    const char *part = text;
    for (int i = 0; i <= MAX_PREFIXES && part < text + SPARK_TEXT_MAX; i++) {
        const size_t own = size_of_own_words(part);
        if (own)
            return JP_MIN((size_t)(part - text) + own, SPARK_TEXT_MAX);
        if (is_statement(part))
            return 0;
        const char *colon = strstr(part, ": ");
        if (!colon)
            break;
        part = colon + 2;
    }
    size_t size = strnlen(text, SPARK_TEXT_MAX);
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
    if (!jp_is_alpha(*name) || first.size > MAX_OPERATOR || (*rest && *rest != ' '))
        return 0;
    /* A command is named after its class. */
    const struct jp_span second = take_token(&rest);
    const bool has_two_words =
        (is_among(first, "Scan") && is_among(second, sources)) ||
        (is_among(first, "Execute") && jp_is_upper(*second.data) && second.size <= MAX_OPERATOR);
    return has_two_words && (!*rest || strchr(" ([", *rest)) ? (size_t)(rest - name) : first.size;
}

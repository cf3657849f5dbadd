/*
 * An executor has the source of a generated class, but not the plan. In the source, each variable
 * and method is named PREFIX_NAME_NUMBER, with the prefix of the operator that asked for it:
 *
 *     void processNext() {                     void sort_addToSorter_0() {
 *         if (sort_needToSort_0)                   while (inputadapter_input_0.hasNext()) {
 *             sort_addToSorter_0();                    boolean filter_value_0 = ...
 *         while (sort_sortedIter_0.hasNext())          sort_sorter_0.insertRow(...);
 *             int project_value_0 = ...            }
 *     }                                        }
 *
 * Reading from processNext(), and into each method at its first call, meets them in the order of
 * the data's flow: Filter, Sort, Project. An operator that generates no code is not found.
 */
#include "integrations/spark/driver/generated_code.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/buffer.h"

#include <stdio.h>

#define MAX_CALL_DEPTH 128

/* The prefixes of CodegenSupport.variablePrefix, and the names that `explain` shows. */
static const struct {
    const char *prefix;
    const char *name;
} operators[] = {
    {"bhj", "BroadcastHashJoin"},
    {"bnlj", "BroadcastNestedLoopJoin"},
    {"columnartorow", "ColumnarToRow"},
    {"deserializetoobject", "DeserializeToObject"},
    {"expand", "Expand"},
    {"filter", "Filter"},
    {"generate", "Generate"},
    {"globallimit", "GlobalLimit"},
    {"hashAgg", "HashAggregate"},
    {"agg", "HashAggregate"}, /* Before Spark 3.3. */
    {"locallimit", "LocalLimit"},
    {"localtablescan", "LocalTableScan"},
    {"mapelements", "MapElements"},
    {"project", "Project"},
    {"range", "Range"},
    {"rdd", "Scan"},
    {"sample", "Sample"},
    {"scan", "Scan"},
    {"serializefromobject", "SerializeFromObject"},
    {"shj", "ShuffledHashJoin"},
    {"smj", "SortMergeJoin"},
    {"sort", "Sort"},
    {"sortAgg", "SortAggregate"},
};

static bool is_in_name(char c)
{
    return jp_is_alnum(c) || c == '_' || c == '$' || (c & 0x80);
}

static const char *after_literal(const char *at)
{
    const char quote = *at++;
    while (*at && *at != quote)
        at += 1 + (at[0] == '\\' && at[1]);
    return at + (*at != '\0');
}

static const char *after_text(const char *at, const char *text)
{
    const char *found = strstr(at, text);
    return found ? found + strlen(text) : at + strlen(at);
}

/* A name or one other character; empty at the end. Comments and literals are passed over. */
static struct jp_span take_token(const char **cursor)
{
    const char *at = *cursor;
    for (;;) {
        if (jp_is_space(*at))
            at++;
        else if (*at == '"' || *at == '\'')
            at = after_literal(at);
        else if (at[0] == '/' && (at[1] == '/' || at[1] == '*'))
            at = after_text(at + 2, at[1] == '/' ? "\n" : "*/");
        else
            break;
    }
    const char *start = at;
    while (is_in_name(*at))
        at++;
    *cursor = at + (at == start && *at);
    return (struct jp_span){start, (size_t)(*cursor - start)};
}

static bool is(struct jp_span token, const char *text)
{
    return token.size == strlen(text) && memcmp(token.data, text, token.size) == 0;
}

/* Splits PREFIX_NAME_NUMBER, and tells whether the token has that form. */
static bool split_name(struct jp_span token, struct jp_span *prefix, struct jp_span *name)
{
    const char *first = memchr(token.data, '_', token.size);
    const char *last = memrchr(token.data, '_', token.size);
    if (first == last || !jp_is_digit(last[1]))
        return false;
    *prefix = (struct jp_span){token.data, (size_t)(first - token.data)};
    *name = (struct jp_span){first + 1, (size_t)(last - first - 1)};
    return true;
}

struct method {
    struct jp_span name;
    const char *body; /* After its brace; NULL once it has been read. */
};

static int compare_methods(const void *one, const void *other)
{
    const struct jp_span a = ((const struct method *)one)->name;
    const struct jp_span b = ((const struct method *)other)->name;
    return a.size != b.size ? JP_COMPARE(a.size, b.size) : memcmp(a.data, b.data, a.size);
}

/* A declaration has a modifier, and its name is the last before the first parenthesis. */
static void find_methods(const char *source, struct jp_buffer *methods)
{
    struct jp_span name = {0};
    bool is_declaration = false;
    bool has_parameters = false;
    for (struct jp_span token; (token = take_token(&source)).size;) {
        if (strchr("{;=", *token.data)) {
            if (*token.data == '{' && has_parameters)
                jp_buffer_append(methods, &(struct method){name, source}, sizeof(struct method));
            is_declaration = has_parameters = false;
        } else if (!is_declaration) {
            is_declaration = is(token, "private") || is(token, "protected") || is(token, "public");
            name = token;
        } else if (*token.data == '(') {
            has_parameters = true;
        } else if (!has_parameters) {
            name = token;
        }
    }
    JP_SORT(*methods, struct method, compare_methods);
}

/* NULL if there is no such method, or it has been asked for before. */
static const char *take_body(struct jp_buffer *methods, struct jp_span name)
{
    struct method *method = methods->size ? bsearch(&(struct method){name, NULL}, methods->data,
                                                    JP_LENGTH(*methods, struct method),
                                                    sizeof(struct method), compare_methods)
                                          : NULL;
    const char *body = method ? method->body : NULL;
    if (method)
        method->body = NULL;
    return body;
}

struct flow {
    const char *names[JP_COUNT(operators)];
    size_t count;
    bool awaits_input; /* A sort or an aggregation is being set up, and no row has come yet. */
};

/* These take all of their input before they give a row, and are generated before that input. */
static bool is_blocking(struct jp_span prefix)
{
    return is(prefix, "sort") || is(prefix, "hashAgg") || is(prefix, "sortAgg") ||
           is(prefix, "agg");
}

static void meet_name(struct flow *flow, struct jp_span token)
{
    struct jp_span prefix;
    struct jp_span name;
    /* An aggregation names that variable late, when the prefix is a later operator's. */
    if (!split_name(token, &prefix, &name) || is(name, "beforeAgg"))
        return;
    /* These run the operators below a sort or an aggregation, which is met again after them. */
    if (is(name, "addToSorter") || is(name, "doAggregateWithKeys") ||
        is(name, "doAggregateWithoutKey")) {
        *flow = (struct flow){.awaits_input = true};
        return;
    }
    /* Operators share each such array, which has the prefix of the one that was generated first. */
    if (is_blocking(prefix) && (flow->awaits_input || is(name, "mutableStateArray")))
        return;
    flow->awaits_input = false;
    const char *found = NULL;
    for (size_t i = 0; !found && i < JP_COUNT(operators); i++)
        found = is(prefix, operators[i].prefix) ? operators[i].name : NULL;
    for (size_t i = 0; found && i < flow->count; i++)
        found = strcmp(flow->names[i], found) == 0 ? NULL : found;
    if (found)
        flow->names[flow->count++] = found;
}

/* Tells whether it could follow every call. */
static bool follow(struct jp_buffer *methods, struct flow *flow)
{
    struct {
        const char *at;
        size_t open_braces;
    } calls[MAX_CALL_DEPTH];
    calls[0].at = take_body(methods, (struct jp_span){"processNext", strlen("processNext")});
    calls[0].open_braces = 1;
    bool is_member = false;
    for (size_t depth = calls[0].at != NULL; depth > 0;) {
        const struct jp_span token = take_token(&calls[depth - 1].at);
        if (!token.size)
            return false;
        calls[depth - 1].open_braces += *token.data == '{';
        if (*token.data == '}' && --calls[depth - 1].open_braces == 0)
            depth--;
        const char *body = token.data[token.size] == '(' ? take_body(methods, token) : NULL;
        /* A member of another class may have any name. */
        if (body || !is_member)
            meet_name(flow, token);
        is_member = *token.data == '.';
        if (body && depth == MAX_CALL_DEPTH)
            return false;
        if (body) {
            calls[depth].at = body;
            calls[depth++].open_braces = 1;
        }
    }
    return true;
}

void generated_code_operators(const char *source, char out[GENERATED_OPERATORS_SIZE])
{
    JP_AUTO_BUFFER struct jp_buffer methods = {0};
    struct flow flow = {0};
    find_methods(source, &methods);
    *out = '\0';
    if (methods.failed || !follow(&methods, &flow))
        return;
    for (size_t i = 0; i < flow.count; i++) {
        const size_t used = strlen(out);
        (void)snprintf(out + used, GENERATED_OPERATORS_SIZE - used, "%s%s", i ? ", " : "",
                       flow.names[i]);
    }
}

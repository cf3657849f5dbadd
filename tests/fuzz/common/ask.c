#include "ask.h"

#include "files/file_source.h"
#include "http/bounds.h"
#include "query/run.h"
#include "render/catalog.h"

#include <errno.h>
#include <string.h>

size_t ask_file_start(const uint8_t *bytes, size_t size)
{
    const uint8_t *newline = memchr(bytes, '\n', size);
    return newline ? (size_t)(newline - bytes) + 1 : size;
}

static int parse(const char *text, struct query **query, struct jp_error *error)
{
    JP_AUTO_FREE char *copy = strdup(text);
    char *rest = copy;
    const char *command = strsep(&rest, "&");
    struct query_parameter parameters[HTTP_MAX_PARAMETERS];
    size_t count = 0;
    while (rest && count < JP_COUNT(parameters)) {
        char *value = strsep(&rest, "&");
        const char *name = strsep(&value, "=");
        parameters[count++] = (struct query_parameter){name, value};
    }
    return query_parse(query_catalog, command, parameters, count, QUERY_FROM_HTTP, query, error);
}

/* Sums may be too large for the parser's integers, and still be JSON. */
static void check_answer(const struct query *query, const char *text, size_t size)
{
    const char *type = query->format->content_type;
    if (strcmp(type, "application/json") == 0) {
        json_error_t cause;
        json_auto_t *json = json_loadb(text, size, JSON_DECODE_INT_AS_REAL, &cause);
        REQUIRE(json || json_error_code(&cause) == json_error_stack_overflow);
    } else if (strstr(type, "text/plain")) {
        REQUIRE(!memchr(text, '\033', size) && !memchr(text, '\0', size));
    }
    for (const char *notice = query_notice(query); notice && *notice; notice++)
        REQUIRE(*notice >= ' ' && *notice <= '~');
}

static int run(struct query *query, const char *path, struct jp_buffer *answer,
               struct jp_error *error)
{
    JP_AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    struct file_source files;
    file_source_init(&files, &path, 1);
    const int result = query_answer(query, &files.source, out, error);
    file_source_free(&files);
    fclose(out);
    if (result == 0)
        check_answer(query, text, size);
    if (answer)
        jp_buffer_append(answer, text, size);
    return result;
}

int ask(const char *query, struct input file, struct jp_buffer *answer)
{
    struct query *parsed = NULL;
    struct jp_error error = {0};
    int result = parse(query, &parsed, &error);
    if (result == 0)
        result = run(parsed, input_file(file.bytes, file.size), answer, &error);
    query_destroy(parsed);
    /* Memory does not run out here, so a refusal must name another cause. */
    REQUIRE(result == 0 || (result != -ENOMEM && error.text[0]));
    return result;
}

#include "jvmpulse/tokens.h"

#include "jvmpulse/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

JP_PRINTF(2, 3) static bool fail(struct jp_tokens *tokens, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(tokens->problem, sizeof(tokens->problem), format, arguments);
    va_end(arguments);
    tokens->count = 0;
    return false;
}

static bool take_line(struct jp_tokens *tokens, char *line, int number)
{
    char *token = jp_trim(line);
    if (*token == '\0' || *token == '#')
        return true;

    size_t length = 0;
    while (token[length] > ' ' && token[length] <= '~')
        length++;
    const char *rest = jp_trim(token + length);
    if (*rest != '\0' && *rest != '#')
        return fail(tokens, "the token on line %d holds a space, or is not printable ASCII",
                    number);
    if (length < JP_TOKEN_MIN_LENGTH || length > JP_TOKEN_MAX_LENGTH)
        return fail(tokens, "the token on line %d has %zu characters, and needs %d to %d", number,
                    length, JP_TOKEN_MIN_LENGTH, JP_TOKEN_MAX_LENGTH);
    if (tokens->count == JP_TOKENS_MAX)
        return fail(tokens, "it holds over %d tokens", JP_TOKENS_MAX);
    token[length] = '\0';
    tokens->items[tokens->count++] = token;
    return true;
}

static bool take_lines(struct jp_tokens *tokens)
{
    if (tokens->text.failed)
        return fail(tokens, "out of memory");
    char *rest = tokens->text.data;
    for (int number = 1; rest; number++)
        if (!take_line(tokens, jp_cut_line(&rest), number))
            return false;
    return tokens->count > 0 || fail(tokens, "it holds no token");
}

bool jp_tokens_parse(const char *text, struct jp_tokens *out)
{
    jp_buffer_puts(&out->text, text);
    return take_lines(out);
}

bool jp_tokens_read(const char *path, struct jp_tokens *out)
{
    const char *problem = jp_read_text_file(path, &out->text);
    return problem ? fail(out, "%s", problem) : take_lines(out);
}

void jp_tokens_free(struct jp_tokens *tokens)
{
    jp_buffer_free(&tokens->text);
    tokens->count = 0;
}

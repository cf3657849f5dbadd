#include "jvm/flink_config.h"

#include <stdio.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_NESTING 8

/* The mappings around the current line, and how much of the key they have matched. */
struct level {
    size_t indent;
    const char *rest; /* NULL if they lead elsewhere. */
};

static void copy_scalar(const char *text, char *value, size_t size)
{
    text += strspn(text, " \t");
    size_t length = strcspn(text, "\r\n");
    const char *quote = *text == '"' || *text == '\'' ? memchr(text + 1, *text, length - 1) : NULL;
    if (quote) {
        length = (size_t)(quote - ++text);
    } else {
        const char *comment = *text == '#' ? text : memmem(text, length, " #", 2);
        length = comment ? (size_t)(comment - text) : length;
        while (length > 0 && strchr(" \t", text[length - 1]))
            length--;
    }
    if (length > 0)
        snprintf(value, size, "%.*s", (int)length, text);
}

void flink_config_value(const char *text, const char *key, char *value, size_t size)
{
    struct level levels[MAX_NESTING];
    size_t depth = 0;
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    for (; *text; text += strcspn(text, "\n"), text += *text == '\n') {
        const size_t indent = strspn(text, " ");
        const char *name = text + indent;
        const size_t length = strcspn(name, ":#\n");
        if (name[length] != ':')
            continue;
        while (depth > 0 && levels[depth - 1].indent >= indent)
            depth--;
        const char *wanted = depth > 0 ? levels[depth - 1].rest : key;
        const char *rest = wanted && strncmp(wanted, name, length) == 0 ? wanted + length : NULL;
        if (rest && !*rest)
            copy_scalar(name + length + 1, value, size);
        if (depth < MAX_NESTING)
            levels[depth++] = (struct level){indent, rest && *rest == '.' ? rest + 1 : NULL};
    }
}

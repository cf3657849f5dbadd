#include "support/message.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>

size_t control_size(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x20 || bytes[0] == 0x7f)
        return 1;
    return bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] < 0xa0 ? 2 : 0;
}

void put_plain(struct jp_buffer *out, const char *text, const char *reserved)
{
    while (*text) {
        size_t size = 0;
        while (control_size(text + size) == 0 && !strchr(reserved, text[size]))
            size++;
        jp_buffer_append(out, text, size);
        text += size;
        if (*text) {
            jp_buffer_puts(out, "_");
            text += JP_MAX(control_size(text), 1);
        }
    }
}

void print_plain(FILE *out, const char *text)
{
    JP_AUTO_BUFFER struct jp_buffer plain = {0};
    put_plain(&plain, text, "");
    if (plain.size > 0)
        fputs(plain.data, out);
}

/* Only $'...' can name a control character without holding it. */
void print_shell_word(FILE *out, const char *text)
{
    bool is_bare = *text != '\0';
    bool has_control = false;
    for (const char *at = text; *at; at++) {
        is_bare &= isalnum((unsigned char)*at) || strchr("%+,-./:=@_", *at);
        has_control |= control_size(at) > 0;
    }
    fputs(is_bare ? "" : has_control ? "$'" : "'", out);
    for (size_t escaped = 0; *text; text++) {
        escaped = JP_MAX(escaped, control_size(text));
        if (escaped > 0 || (has_control && strchr("'\\", *text)))
            fprintf(out, "\\%03o", (unsigned char)*text);
        else if (*text == '\'')
            fputs("'\\''", out);
        else
            fputc(*text, out);
        escaped -= escaped > 0;
    }
    fputs(is_bare ? "" : "'", out);
}

void print_message(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    flockfile(stderr);
    fputs("jvmpulse: ", stderr);
    print_plain(stderr, text);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void list_append(struct jp_buffer *list, const char *item)
{
    jp_buffer_printf(list, "%s%s", list->size > 0 ? ", " : "", item);
}

void remarks_append(struct jp_buffer *remarks, const char *remark)
{
    if (*remark)
        jp_buffer_printf(remarks, "%s%s", remarks->size > 0 ? "; " : "", remark);
}

int fail_unknown(struct jp_error *error, const char *what, const char *given,
                 const struct jp_buffer *valid)
{
    return jp_fail(error, -EINVAL, "unknown %s \"%.80s\"; use one of: %s", what, given,
                   valid->data ? valid->data : "");
}

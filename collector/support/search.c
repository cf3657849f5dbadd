#include "support/search.h"

#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <wctype.h>

static locale_t unicode;

static void load_locale(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* Takes one character of UTF-8 off a text, which must not be empty. */
static wint_t take_lower(const char **text)
{
    const unsigned char *at = (const unsigned char *)*text;
    wint_t code = *at++;
    if (code >= 0xC0) {
        const int more = 1 + (code >= 0xE0) + (code >= 0xF0);
        code &= 0x3FU >> more;
        for (int i = 0; i < more && (*at & 0xC0) == 0x80; i++)
            code = code << 6 | (*at++ & 0x3FU);
    }
    *text = (const char *)at;
    return towlower_l(code, unicode);
}

static bool starts_with(const char *text, const char *part)
{
    while (*part) {
        if (!*text || take_lower(&text) != take_lower(&part))
            return false;
    }
    return true;
}

bool text_contains(const char *text, const char *part)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    bool is_ascii = true;
    for (const char *at = part; *at; at++)
        is_ascii &= (unsigned char)*at < 0x80;
    if (!is_ascii)
        pthread_once(&once, load_locale);
    if (is_ascii || !unicode)
        return strcasestr(text, part) != NULL;
    for (; *text; take_lower(&text)) {
        if (starts_with(text, part))
            return true;
    }
    return false;
}

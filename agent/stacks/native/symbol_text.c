#include "stacks/native/symbol_text.h"

#include "jvmpulse/ascii.h"

#include <stdio.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* Or libiberty declares it again. */
#include <libiberty/demangle.h>

#define MAX_MANGLED_SIZE 1024 /* The demangler takes stack in proportion. */
#define MIN_RANDOM_DIGITS 5

/* Not every dot begins a suffix: Go and Rust have them in names. */
static size_t length_without_suffixes(const char *symbol)
{
    static const char *const suffixes[] = {
        ".cold", ".constprop.", ".isra.", ".llvm.", ".localalias", ".lto_priv.", ".part.", "@",
    };
    size_t length = strlen(symbol);
    for (size_t i = 0; i < JP_COUNT(suffixes); i++) {
        const char *suffix = strstr(symbol, suffixes[i]);
        if (suffix && suffix > symbol)
            length = JP_MIN(length, (size_t)(suffix - symbol));
    }
    return length;
}

static void append_piece(const char *piece, size_t size, void *out)
{
    jp_buffer_append(out, piece, size);
}

void symbol_text_function(const char *symbol, struct jp_buffer *out)
{
    char bare[MAX_MANGLED_SIZE];
    snprintf(bare, sizeof(bare), "%.*s", (int)length_without_suffixes(symbol), symbol);
    /* Of libiberty's demanglers, only those with callbacks never end the process. */
    JP_AUTO_BUFFER struct jp_buffer demangled = {0};
    const bool is_mangled = cplus_demangle_v3_callback(bare, DMGL_ANSI, append_piece, &demangled);
    jp_buffer_puts(out, is_mangled && demangled.size && !demangled.failed ? demangled.data : bare);
}

static size_t uuid_length(const char *text)
{
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (size_t i = 0; shape[i]; i++) {
        if (shape[i] == '-' ? text[i] != '-' : !jp_is_xdigit(text[i]))
            return 0;
    }
    return strlen(shape);
}

void symbol_text_library(const char *path, struct jp_buffer *out)
{
    const size_t start = out->size;
    for (const char *at = basename(path); *at;) {
        const size_t digits = strspn(at, "0123456789");
        if (uuid_length(at))
            at += uuid_length(at);
        else if (digits >= MIN_RANDOM_DIGITS)
            at += digits;
        else
            jp_buffer_append(out, at++, 1);
    }
    if (out->size == start)
        jp_buffer_puts(out, "library");
}

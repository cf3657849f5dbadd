#include "cli/suggestions.h"

#include "query/query.h"
#include "support/message.h"

#include <sys/stat.h>

/* A longer list would bury the command. */
#define MAX_SOURCES 8
/* A longer line is passed on before its end has come. */
#define MAX_HELD_BYTES 65536

/* A pipe is gone once it has been read. */
static bool can_be_named(const struct suggestions *suggestions)
{
    for (size_t i = 0; i < suggestions->source_count; i++) {
        const char *source = suggestions->sources[i];
        struct stat status;
        if (source[0] == '-' || (stat(source, &status) == 0 && !S_ISREG(status.st_mode)))
            return false;
    }
    return suggestions->source_count <= MAX_SOURCES;
}

static void print_words(FILE *out, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count && words[i]; i++) {
        fputc(' ', out);
        print_shell_word(out, words[i]);
    }
}

/* A diff takes one file for each side, so several files are joined for it. */
static void print_sources(const struct suggestions *suggestions, bool has_two_sides)
{
    const bool joins = has_two_sides && suggestions->source_count > 1;
    for (int side = 0; side <= joins; side++) {
        fputs(joins ? " <(jvmpulse records" : "", suggestions->out);
        print_words(suggestions->out, suggestions->sources, suggestions->source_count);
        fputs(joins ? ")" : "", suggestions->out);
    }
    print_words(suggestions->out, suggestions->access, SIZE_MAX);
}

static void pass_line(struct suggestions *suggestions)
{
    static const char placeholder[] = " " COMMAND_SOURCE " ";
    const char *line = suggestions->line.data;
    size_t passed = 0;
    if (strncmp(line, COMMAND_START, strlen(COMMAND_START)) == 0) {
        const char *name = line + strlen(COMMAND_START);
        const char *rest = strchrnul(name, ' ');
        if (strncmp(rest, placeholder, strlen(placeholder)) == 0 && can_be_named(suggestions)) {
            fwrite(line, 1, (size_t)(rest - line), suggestions->out);
            print_sources(suggestions, strncmp(name, "diff ", strlen("diff ")) == 0);
            passed = (size_t)(rest - line) + strlen(" " COMMAND_SOURCE);
        }
    }
    fwrite(line + passed, 1, suggestions->line.size - passed, suggestions->out);
    suggestions->line.size = 0;
}

static ssize_t write_text(void *cookie, const char *bytes, size_t size)
{
    struct suggestions *suggestions = cookie;
    for (size_t at = 0; at < size;) {
        const char *end = memchr(bytes + at, '\n', size - at);
        const size_t length = end ? (size_t)(end + 1 - bytes) - at : size - at;
        jp_buffer_append(&suggestions->line, bytes + at, length);
        if (suggestions->line.failed)
            return 0;
        if (end || suggestions->line.size > MAX_HELD_BYTES)
            pass_line(suggestions);
        at += length;
    }
    return fflush(suggestions->out) == 0 && !ferror(suggestions->out) ? (ssize_t)size : 0;
}

static int close_text(void *cookie)
{
    struct suggestions *suggestions = cookie;
    if (suggestions->line.size > 0)
        pass_line(suggestions);
    jp_buffer_free(&suggestions->line);
    return fflush(suggestions->out);
}

FILE *suggestions_open(struct suggestions *suggestions)
{
    return fopencookie(suggestions, "w",
                       (cookie_io_functions_t){.write = write_text, .close = close_text});
}

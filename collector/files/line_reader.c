#include "files/line_reader.h"

#include "jvmpulse/text.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>

#define RECORD_START "{\"type\":\""
/* A nested object may start as a record does. Each try costs a pass over the line. */
#define MAX_RECORD_STARTS 4

int line_reader_open(struct line_reader *reader, const char *path, struct jp_error *error)
{
    *reader = (struct line_reader){0};
    return input_open(&reader->input, path, error);
}

/* Returns what input_read() does. */
static int refill(struct line_reader *reader, struct jp_error *error)
{
    const int size = input_read(&reader->input, reader->chunk, sizeof(reader->chunk), error);
    reader->cut_off |= reader->input.cut_off;
    reader->chunk_start = 0;
    reader->chunk_end = (size_t)JP_MAX(size, 0);
    return size;
}

static int read_raw_line(struct line_reader *reader, struct jp_error *error)
{
    reader->text.size = 0;
    reader->number++;
    for (const char *newline = NULL; !newline;) {
        const int result = reader->chunk_start < reader->chunk_end ? 1 : refill(reader, error);
        reader->unterminated = result == 0;
        if (result == 0 && reader->text.size == 0 && !reader->input.ended)
            continue;
        if (result <= 0)
            return result < 0 ? result : reader->text.size > 0;
        const char *start = reader->chunk + reader->chunk_start;
        const size_t available = reader->chunk_end - reader->chunk_start;
        newline = memchr(start, '\n', available);
        const size_t size = newline ? (size_t)(newline - start) + 1 : available;
        if (reader->text.size + size > JP_RECORD_MAX_BYTES)
            return jp_fail(error, -E2BIG, "a line may have %zu MiB at most",
                           JP_RECORD_MAX_BYTES >> 20);
        jp_buffer_append(&reader->text, start, size);
        if (reader->text.failed)
            return -ENOMEM;
        reader->chunk_start += size;
    }
    return 1;
}

int line_reader_next(struct line_reader *reader, struct jp_error *error)
{
    do {
        const int result = read_raw_line(reader, error);
        if (result <= 0)
            return result;
        const struct jp_span content = jp_line_content(reader->text.data, reader->text.size);
        reader->line = (char *)content.data;
        reader->size = content.size;
        reader->line[reader->size] = '\0';
    } while (reader->size == 0);
    return 1;
}

/* Whether the text opens a JSON object and never closes it. */
static bool is_unclosed(const char *text, size_t size)
{
    size_t depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"')
            in_string = !in_string;
        else if (in_string)
            i += text[i] == '\\';
        else if (text[i] == '{')
            depth++;
        else if (text[i] == '}' && --depth == 0)
            return false;
    }
    return text[0] == '{';
}

/* What `cat` or `>>` put straight after a cut. */
static bool parse_after_cut(struct line_reader *reader, struct jp_record *record)
{
    char *start = reader->line;
    for (int i = 0; i < MAX_RECORD_STARTS && (start = strstr(start + 1, RECORD_START)); i++) {
        const size_t skipped = (size_t)(start - reader->line);
        struct jp_error ignored;
        if (is_unclosed(reader->line, skipped) &&
            jp_record_parse(start, reader->size - skipped, record, &ignored) == 0) {
            reader->line = start;
            reader->size -= skipped;
            return true;
        }
    }
    return false;
}

int line_reader_parse(struct line_reader *reader, struct jp_record *record, struct jp_error *error)
{
    int result = jp_record_parse(reader->line, reader->size, record, error);
    if (result != -EINVAL)
        return result;
    /* After a power cut, zeros may stand for the last bytes written. */
    const bool ends_in_zeros = reader->line[reader->size - 1] == '\0';
    if (parse_after_cut(reader, record))
        result = 0;
    else if (ends_in_zeros || is_unclosed(reader->line, reader->size))
        result = -ENODATA;
    reader->cut_off |= result != -EINVAL;
    return result;
}

void line_reader_warn_of_cut(const char *path)
{
    print_message("warning: %s is cut off; every whole line in it was read", path);
}

void line_reader_close(struct line_reader *reader)
{
    input_close(&reader->input);
    jp_buffer_free(&reader->text);
}

#include "query/line_reader.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define UTF8_BOM "\xef\xbb\xbf"

int line_reader_open(struct line_reader *reader, const char *path, struct jp_error *error)
{
    *reader = (struct line_reader){0};
    reader->file = strcmp(path, "-") == 0 ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    return reader->file ? 0 : jp_fail(error, -EIO, "cannot open %s: %s", path, strerror(errno));
}

/* Returns the number of bytes read, or a negative errno. */
static int refill(struct line_reader *reader, struct jp_error *error)
{
    const int size = gzread(reader->file, reader->chunk, sizeof(reader->chunk));
    int cause;
    gzerror(reader->file, &cause);
    if (size < 0)
        return jp_fail(error, -EIO, "cannot read: %s",
                       cause == Z_ERRNO ? strerror(errno) : "the gzip data is damaged");
    reader->cut_off |= cause == Z_BUF_ERROR;
    reader->chunk_start = 0;
    reader->chunk_end = (size_t)size;
    return size;
}

static int read_raw_line(struct line_reader *reader, struct jp_error *error)
{
    reader->text.size = 0;
    reader->number++;
    for (const char *newline = NULL; !newline;) {
        const int result = reader->chunk_start < reader->chunk_end ? 1 : refill(reader, error);
        reader->unterminated = result == 0;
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
        char *start = reader->text.data;
        char *end = start + reader->text.size;
        if (strncmp(start, UTF8_BOM, strlen(UTF8_BOM)) == 0)
            start += strlen(UTF8_BOM);
        while (start < end && isspace((unsigned char)*start))
            start++;
        while (start < end && isspace((unsigned char)end[-1]))
            end--;
        *end = '\0';
        reader->line = start;
        reader->size = (size_t)(end - start);
    } while (reader->size == 0);
    return 1;
}

void line_reader_close(struct line_reader *reader)
{
    gzclose(reader->file);
    jp_buffer_free(&reader->text);
}

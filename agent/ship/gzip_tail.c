#include "ship/gzip_tail.h"

#include "ship/batch.h"
#include "support/files.h"
#include "support/status.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* How each of the agent's members begins: deflate, no flags and no date. */
static const char opening[] = {'\x1f', '\x8b', 8, 0, 0, 0, 0, 0};

enum {
    FIRST_SPAN = 64 << 10,
    LONGEST_SPAN = 16 << 20,
    LONGEST_TEXT = 4 * BATCH_MAX_TEXT,
    NO_MEMBER = 1
};

static const char *last_member(const char *bytes, size_t size)
{
    const char *last = NULL;
    for (const char *at = bytes;
         (at = memmem(at, size - (size_t)(at - bytes), opening, sizeof(opening))); at++)
        last = at;
    return last;
}

static bool is_cut_opening(const char *bytes, size_t size)
{
    return size > 0 && size < sizeof(opening) && memcmp(bytes, opening, size) == 0;
}

static int replace_from(const char *path, int fd, off_t offset, const struct jp_buffer *text)
{
    const char *last_break = text->size > 0 ? memrchr(text->data, '\n', text->size) : NULL;
    JP_AUTO_BUFFER struct jp_buffer member = {0};
    if (last_break && jp_gzip(text->data, (size_t)(last_break + 1 - text->data), &member) != 0)
        return -ENOMEM;
    if (ftruncate(fd, offset) != 0)
        return -errno;
    status_warn("%s was cut off in mid-write; its whole records are kept", path);
    return write_all(fd, member.data, member.size);
}

/* Looks at the last `span` bytes. Returns 0, NO_MEMBER or negative errno. */
static int mend_span(const char *path, int fd, int reader, off_t size, size_t span)
{
    JP_AUTO_FREE char *bytes = malloc(span);
    const int error = bytes ? read_at(reader, size - (off_t)span, span, bytes) : -ENOMEM;
    if (error)
        return error;
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    const char *member = last_member(bytes, span);
    if (!member)
        return is_cut_opening(bytes, span) ? replace_from(path, fd, 0, &text) : NO_MEMBER;

    const size_t length = span - (size_t)(member - bytes);
    size_t extra = 0;
    const int result = gzip_inflate(member, length, LONGEST_TEXT, &text, &extra);
    if (result == -ENODATA)
        return replace_from(path, fd, size - (off_t)length, &text);
    if (result == 0 && is_cut_opening(member + length - extra, extra))
        return replace_from(path, fd, size - (off_t)extra, &(struct jp_buffer){0});
    return result == -ENOMEM ? result : 0;
}

int gzip_tail_mend(const char *path, int fd, off_t size)
{
    const int reader = size > 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (reader < 0)
        return 0;
    int result = NO_MEMBER;
    for (off_t span = FIRST_SPAN; result == NO_MEMBER && span <= LONGEST_SPAN; span *= 4)
        result = mend_span(path, fd, reader, size, (size_t)JP_MIN(span, size));
    close(reader);
    return JP_MIN(result, 0);
}

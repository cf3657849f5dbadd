#include "files/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define GZIP_WINDOW (MAX_WBITS + 16)
#define GZIP_MAGIC_BYTES 2

/*
 * How jp_gzip() starts every member. An unfinished member must be ended before these bytes: given
 * them, inflate would make up text from pieces of earlier lines, which could pass for a record.
 */
static const unsigned char agent_header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};

int input_open(struct input *input, const char *path, struct jp_error *error)
{
    *input = (struct input){0};
    input->fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (input->fd < 0)
        return jp_fail(error, -EIO, "cannot open %s: %s", path, strerror(errno));
    if (inflateInit2(&input->stream, GZIP_WINDOW) == Z_OK)
        return 0;
    close(input->fd);
    return jp_fail(error, -ENOMEM, "out of memory");
}

void input_close(struct input *input)
{
    inflateEnd(&input->stream);
    close(input->fd);
}

/* Buffers more than a header's worth of bytes, or else all that the file has left. */
static int fill(struct input *input, struct jp_error *error)
{
    while (!input->drained && input->end - input->start <= sizeof(agent_header)) {
        memmove(input->bytes, input->bytes + input->start, input->end - input->start);
        input->end -= input->start;
        input->clear_end -= JP_MIN(input->clear_end, input->start);
        input->start = 0;
        const ssize_t size =
            read(input->fd, input->bytes + input->end, sizeof(input->bytes) - input->end);
        if (size < 0 && errno != EINTR)
            return jp_fail(error, -EIO, "cannot read: %s", strerror(errno));
        input->drained = size == 0;
        input->end += (size_t)JP_MAX(size, 0);
        input->offset += (uint64_t)JP_MAX(size, 0);
    }
    return 0;
}

static bool is_at_gzip(const struct input *input)
{
    const size_t size = JP_MIN(input->end - input->start, (size_t)GZIP_MAGIC_BYTES);
    return size > 0 && memcmp(input->bytes + input->start, agent_header, size) == 0;
}

/* How many buffered bytes surely come before an agent's next member. */
static size_t clear_bytes(struct input *input)
{
    if (input->clear_end <= input->start) {
        const unsigned char *header = memmem(input->bytes + input->start, input->end - input->start,
                                             agent_header, sizeof(agent_header));
        const size_t undecided = input->drained ? 0 : sizeof(agent_header) - 1;
        input->clear_end = header ? (size_t)(header - input->bytes) : input->end - undecided;
    }
    return input->clear_end - input->start;
}

/* Starts a member, or passes over bytes that are none, such as the zeros that a power cut leaves.
 */
static void seek_member(struct input *input)
{
    if (input->start == input->end) {
        input->ended = true;
    } else if (is_at_gzip(input)) {
        inflateReset(&input->stream);
        input->clear_end = JP_MAX(input->clear_end, input->start + 1);
        input->state = INPUT_IN_MEMBER;
    } else {
        input->cut_off = true;
        input->start += clear_bytes(input);
    }
}

/* Like input_read(), but returns -EAGAIN if it got ahead without a byte to show for it. */
static int inflate_some(struct input *input, char *out, int capacity, struct jp_error *error)
{
    z_stream *stream = &input->stream;
    stream->avail_in = (uInt)clear_bytes(input);
    stream->next_in = input->bytes + input->start;
    stream->next_out = (Bytef *)out;
    stream->avail_out = (uInt)capacity;
    const int status = inflate(stream, Z_NO_FLUSH);
    input->start = (size_t)(stream->next_in - input->bytes);
    if (status == Z_MEM_ERROR)
        return jp_fail(error, -ENOMEM, "out of memory");
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return jp_fail(error, -EIO, "cannot read: the gzip data is damaged");
    if (status != Z_OK)
        input->state = INPUT_BETWEEN_MEMBERS;
    if (status == Z_BUF_ERROR) {
        input->cut_off = true;
        return 0;
    }
    const int size = capacity - (int)stream->avail_out;
    return size > 0 ? size : -EAGAIN;
}

static int copy_some(struct input *input, char *out, int capacity)
{
    const size_t size = JP_MIN(input->end - input->start, (size_t)capacity);
    memcpy(out, input->bytes + input->start, size);
    input->start += size;
    input->ended = size == 0;
    return (int)size;
}

int input_read(struct input *input, char *out, int capacity, struct jp_error *error)
{
    while (!input->ended) {
        int result = fill(input, error);
        if (result != 0)
            return result;
        switch (input->state) {
        case INPUT_UNREAD:
            /* One byte decides, as a cut may leave no more of the first header. No text has it. */
            input->state = input->end > 0 && input->bytes[0] == agent_header[0]
                               ? INPUT_BETWEEN_MEMBERS
                               : INPUT_PLAIN;
            break;
        case INPUT_PLAIN:
            return copy_some(input, out, capacity);
        case INPUT_BETWEEN_MEMBERS:
            seek_member(input);
            break;
        case INPUT_IN_MEMBER:
            result = inflate_some(input, out, capacity, error);
            if (result != -EAGAIN)
                return result;
        }
    }
    return 0;
}

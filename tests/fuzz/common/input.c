#include "input.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define GZIP_MARK "\x1F" /* Its first byte is enough for a reader. */

char *input_take(struct input *input, char separator)
{
    const uint8_t *end = memchr(input->bytes, separator, input->size);
    const size_t length = end ? (size_t)(end - input->bytes) : input->size;
    char *text = strndup((const char *)input->bytes, length);
    input->bytes += length + (end != NULL);
    input->size -= length + (end != NULL);
    return text;
}

const char *input_file(const void *bytes, size_t size)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    }
    REQUIRE(ftruncate(fd, (off_t)size) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
    return path;
}

static bool holds(struct input text, const char *mark)
{
    return memmem(text.bytes, text.size, mark, strlen(mark)) != NULL;
}

bool input_untidy(struct input text, struct jp_buffer *out)
{
    if (holds(text, BYTE_ORDER_MARK) || holds(text, GZIP_MARK) || memchr(text.bytes, 0, text.size))
        return false;
    jp_buffer_puts(out, BYTE_ORDER_MARK "\r\n");
    while (text.size > 0) {
        char *line = input_take(&text, '\n');
        jp_buffer_printf(out, "  %s \t\r\n \r\n", line);
        free(line);
    }
    return true;
}

size_t mutate_range(uint8_t *bytes, size_t size, size_t capacity, size_t start, size_t end)
{
    const size_t tail = size - end;
    if (size > capacity || start + tail >= capacity)
        return LLVMFuzzerMutate(bytes, size, capacity);
    memmove(bytes + capacity - tail, bytes + end, tail);
    end = start + LLVMFuzzerMutate(bytes + start, end - start, capacity - tail - start);
    memmove(bytes + end, bytes + capacity - tail, tail);
    return end + tail;
}

#include "jvmpulse/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BYTES (1 << 20)

static const char *read_text(int fd, struct jp_buffer *text)
{
    struct stat info;
    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))
        return "it is not a regular file";
    char block[4096];
    ssize_t size;
    while ((size = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)))) > 0) {
        if (memchr(block, '\0', (size_t)size))
            return "it is not UTF-8 text";
        jp_buffer_append(text, block, (size_t)size);
        if (text->size > MAX_BYTES || text->failed)
            return "it is over 1 MiB";
    }
    return size < 0 ? strerror(errno) : NULL;
}

const char *jp_read_text_file(const char *path, struct jp_buffer *text)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return strerror(errno);
    const char *problem = read_text(fd, text);
    close(fd);
    return problem;
}

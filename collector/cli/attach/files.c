#include "cli/attach/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BYTES ((size_t)64 << 20)

static int read_regular(int fd, struct jp_buffer *out)
{
    struct stat info;
    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))
        return -EINVAL;
    jp_buffer_printf(out, "%s", "");
    char block[16384];
    ssize_t size = 0;
    while (out->size < MAX_BYTES && (size = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)))) > 0)
        jp_buffer_append(out, block, (size_t)size);
    if (size < 0)
        return -errno;
    return out->failed || !out->data ? -ENOMEM : 0;
}

int read_file_at(int at, const char *path, struct jp_buffer *out)
{
    const int fd = openat(at, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY);
    if (fd < 0)
        return -errno;
    const int error = read_regular(fd, out);
    close(fd);
    return error;
}

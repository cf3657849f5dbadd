#include "reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define STEP_BYTES (INT64_C(256) << 10)

static int resize(int file, int64_t bytes)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return -errno;
    if (status.st_size > bytes)
        return ftruncate(file, bytes) == 0 ? 0 : -errno;
    int cause = 0;
    for (int64_t size = status.st_size; cause == 0 && size < bytes; size += STEP_BYTES)
        cause = posix_fallocate(file, size, bytes - size < STEP_BYTES ? bytes - size : STEP_BYTES);
    return -cause;
}

int reserve_fill(const struct reserve *reserve)
{
    const int file =
        open(reserve->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return -errno;
    const int result = resize(file, reserve->bytes);
    close(file);
    return result;
}

void reserve_release(const struct reserve *reserve)
{
    const int file = open(reserve->path, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
    if (file >= 0)
        close(file);
}

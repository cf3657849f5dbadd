/* Preloaded, it makes a spool's folder hang for ever, as on a network mount that is gone. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int mkdir(const char *path, mode_t mode)
{
    while (strstr(path, "/spool/user-"))
        pause();
    return mkdirat(AT_FDCWD, path, mode);
}

#include "cli/agent_path.h"

#include "support/message.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* NULL, with errno set, unless the path leads to a file that can be read. */
static char *resolve(const char *path)
{
    struct stat info;
    if (access(path, R_OK) != 0 || stat(path, &info) != 0)
        return NULL;
    errno = S_ISDIR(info.st_mode) ? EISDIR : EINVAL;
    return S_ISREG(info.st_mode) ? realpath(path, NULL) : NULL;
}

char *agent_path_find(const char *chosen)
{
    if (chosen) {
        char *found = resolve(chosen);
        if (!found)
            print_message("cannot use the agent %s: %s", chosen, strerror(errno));
        return found;
    }

    static const char *const places[] = {".", "../agent", "../lib/jvmpulse", "../lib"};
    JP_AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    const char *folder = program ? dirname(program) : NULL;
    for (size_t i = 0; folder && i < JP_COUNT(places); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s/%s/" AGENT_FILE_NAME, folder, places[i]);
        char *found = resolve(path);
        if (found)
            return found;
    }
    print_message("cannot find " AGENT_FILE_NAME " beside this program; name it with --agent");
    return NULL;
}

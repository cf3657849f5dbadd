/*
 * Finds the room by counting threads. Starting a thread to see whether it works could take the last
 * place, which the application may need.
 */
#include "support/thread_limit.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Room for all that the agent could ever start. */
#define AMPLE (THREADS_LEFT_TO_APPLICATION + 64)
/* One count serves all the threads of a start or a change of settings. */
#define COUNT_LIFETIME_NS (100 * JP_NANOS_PER_MILLI)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long room;
static int64_t count_expires;

/* Leaves the text empty if the file cannot be read. */
static void read_text(const char *path, char *text, size_t capacity)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t size = fd < 0 ? 0 : read(fd, text, capacity - 1);
    if (fd >= 0)
        close(fd);
    text[JP_MAX(size, 0)] = '\0';
}

/* The fourth field of /proc/loadavg is "running/all". */
static long count_machine_threads(void)
{
    char text[128];
    read_text("/proc/loadavg", text, sizeof(text));
    const char *slash = strchr(text, '/');
    const long count = slash ? strtol(slash + 1, NULL, 10) : 0;
    return count > 0 ? count : INT_MAX;
}

/* A task folder has a link for each thread, and belongs to root if its process is not dumpable. */
static long count_user_threads(void)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    const uid_t user = getuid();
    const pid_t self = getpid();
    long count = 0;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        char path[NAME_MAX + sizeof("/task")];
        (void)snprintf(path, sizeof(path), "%s/task", entry->d_name);
        struct stat tasks;
        if (jp_is_digit(path[0]) && fstatat(dirfd(processes), path, &tasks, 0) == 0 &&
            (tasks.st_uid == user || strtol(path, NULL, 10) == self))
            count += JP_MAX((long)tasks.st_nlink - 2, 1);
    }
    closedir(processes);
    return count;
}

/* The root of a user namespace is mapped to another user, and has that user's limit. */
static bool is_machine_root(void)
{
    if (getuid() != 0)
        return false;
    char map[64];
    read_text("/proc/self/uid_map", map, sizeof(map));
    char *rest;
    return strtol(map, &rest, 10) == 0 && strtol(rest, NULL, 10) == 0;
}

static long room_for_user(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NPROC, &limit) != 0 || limit.rlim_cur > INT_MAX)
        return AMPLE;
    const long most = (long)limit.rlim_cur;
    if (most - count_machine_threads() >= AMPLE || is_machine_root())
        return AMPLE;
    return most - count_user_threads();
}

/* -1 for "max", and for a file that is missing. */
static long read_pids_file(const char *mount, const char *group, const char *name)
{
    char path[PATH_MAX];
    char text[32] = "";
    if (snprintf(path, sizeof(path), "%s%s/pids.%s", mount, group, name) < (int)sizeof(path))
        read_text(path, text, sizeof(text));
    return jp_is_digit(text[0]) ? strtol(text, NULL, 10) : -1;
}

/* Each ancestor's limit applies too. In a container, the mount itself may be the own group. */
static long room_in_cgroups(void)
{
    char groups[4096] = "\n";
    read_text("/proc/self/cgroup", groups + 1, sizeof(groups) - 1);
    char *version_1 = strstr(groups, ":pids:");
    char *line = version_1 ? version_1 : strstr(groups, "\n0::");
    char *group = line ? strchr(line, '/') : NULL;
    if (!group)
        return AMPLE;
    group[strcspn(group, "\n")] = '\0';

    const char *mount = version_1 ? "/sys/fs/cgroup/pids" : "/sys/fs/cgroup";
    long least = AMPLE;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        *end = '\0';
        const long most = read_pids_file(mount, group, "max");
        const long used = most < 0 ? -1 : read_pids_file(mount, group, "current");
        if (used >= 0)
            least = JP_MIN(least, most - used);
    }
    return least;
}

static void refresh_locked(void)
{
    if (jp_monotonic_nanos() < count_expires)
        return;
    const long for_user = room_for_user();
    const long in_cgroups = room_in_cgroups();
    room = JP_MIN(for_user, in_cgroups) - THREADS_LEFT_TO_APPLICATION;
    count_expires = jp_monotonic_nanos() + COUNT_LIFETIME_NS;
}

long thread_limit_room(void)
{
    pthread_mutex_lock(&lock);
    refresh_locked();
    const long result = JP_MAX(room, 0);
    pthread_mutex_unlock(&lock);
    return result;
}

bool thread_limit_take(void)
{
    pthread_mutex_lock(&lock);
    refresh_locked();
    const bool taken = room > 0;
    room -= taken;
    pthread_mutex_unlock(&lock);
    return taken;
}

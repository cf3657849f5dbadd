#include "cli/attach/hotspot.h"

#include "cli/attach/deadline.h"
#include "support/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    MAX_ANSWER_BYTES = 4096
};

/* Returns a socket or negative errno. Anyone may make a socket in /tmp, so the peer is checked. */
static int try_connect(const struct target *target)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "tmp/.java_pid%d", target->own_pid);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    struct ucred peer = {0};
    socklen_t size = sizeof(peer);
    int error = 0;
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        error = -errno;
    else if (peer.pid != target->pid)
        error = -EADDRINUSE;
    if (error)
        close(fd);
    return error ? error : fd;
}

static bool nobody_listens(int result)
{
    return result == -ENOENT || result == -ECONNREFUSED;
}

static int await_listener(const struct target *target)
{
    for (;;) {
        const int fd = try_connect(target);
        if (!nobody_listens(fd) && fd != -EAGAIN)
            return fd;
        if (target_signal(target, 0) == -ESRCH)
            return -ESRCH;
        if (!deadline_wait(-1))
            return -ETIMEDOUT;
    }
}

/* A second SIGQUIT would print a thread dump, so commands that run at once take turns. */
static int signal_once(const struct target *target, int trigger)
{
    while (flock(trigger, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        if (!deadline_wait(-1))
            return -ETIMEDOUT;
    const int fd = try_connect(target);
    if (!nobody_listens(fd))
        return fd;
    const int error = target_signal(target, SIGQUIT);
    return error ? error : await_listener(target);
}

/* SIGQUIT starts the listener if the JVM finds this file, owned by its user. */
static int wake_listener(const struct target *target)
{
    char path[64];
    snprintf(path, sizeof(path), "tmp/.attach_pid%d", target->own_pid);
    const int trigger =
        open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (trigger < 0)
        return -errno;
    struct stat info;
    const bool is_ours = fstat(trigger, &info) == 0 && info.st_uid == target->uid;
    const int fd = is_ours ? signal_once(target, trigger) : -EADDRINUSE;
    if (is_ours)
        unlink(path);
    close(trigger);
    return fd;
}

static int connect_to(const struct target *target)
{
    const int fd = try_connect(target);
    if (fd == -EAGAIN)
        return await_listener(target);
    if (!nobody_listens(fd))
        return fd;
    return target->takes_sigquit ? wake_listener(target) : -ENOTSUP;
}

static int send_load(int fd, const char *library, const char *options)
{
    const char *const words[] = {"1", "load", library, "true", options};
    JP_AUTO_BUFFER struct jp_buffer request = {0};
    for (size_t i = 0; i < JP_COUNT(words); i++)
        jp_buffer_append(&request, words[i], strlen(words[i]) + 1);
    return send(fd, request.data, request.size, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int read_answer(int fd, struct jp_buffer *answer)
{
    while (answer->size < MAX_ANSWER_BYTES) {
        char block[512];
        const ssize_t size = read(fd, block, sizeof(block));
        if (size == 0)
            return answer->size > 0 ? 0 : -ECONNRESET;
        if (size > 0)
            jp_buffer_append(answer, block, (size_t)size);
        else if (errno != EAGAIN && errno != EINTR)
            return -errno;
        else if (!deadline_wait(fd))
            return -EINPROGRESS;
    }
    return 0;
}

static const char *explain(int error)
{
    switch (error) {
    case ETIMEDOUT:
        return "timed out waiting for it to open its attach socket; it may be frozen, or its "
               "socket /tmp/.java_pid* may have been deleted";
    case EINPROGRESS:
        return "timed out waiting for its answer; if it has begun the change, it will finish it";
    case ENOTSUP:
        return "it has no attach socket in its /tmp, and does not take SIGQUIT to open one (-Xrs)";
    case EADDRINUSE:
        return "the attach files in its /tmp belong to another process or user";
    case ECONNRESET:
        return "it hung up; it is exiting, or does not accept this user";
    default:
        return strerror(error);
    }
}

bool hotspot_load_agent(const struct target *target, const char *library, const char *options,
                        struct jp_buffer *answer)
{
    const int fd = connect_to(target);
    int error = fd < 0 ? fd : send_load(fd, library, options);
    if (!error)
        error = read_answer(fd, answer);
    if (fd >= 0)
        close(fd);
    if (error)
        print_message("cannot attach to process %d: %s", target->pid, explain(-error));
    return !error;
}

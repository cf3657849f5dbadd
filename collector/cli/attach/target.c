#include "cli/attach/target.h"

#include "cli/agent_path.h"
#include "cli/attach/deadline.h"
#include "cli/attach/files.h"
#include "support/message.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIGNAL_BIT(signo) (UINT64_C(1) << ((signo)-1))
/* HotSpot's counters: a byte that is set once the JVM has started, and a string of 0s and 1s. */
#define COUNTERS_ACCESSIBLE_OFFSET 7
#define CAPABILITIES_COUNTER "sun.rt.jvmCapabilities"

enum readiness {
    READY,
    STARTING,
    UNFIT /* And the user has been told. */
};

static enum readiness refuse(const struct target *target, const char *why)
{
    print_message("process %d %s", target->pid, why);
    return UNFIT;
}

static bool explain_error(pid_t pid, int error)
{
    if (error == ENOENT || error == ESRCH)
        print_message("no such process: %d", pid);
    else if (error == EACCES || error == EPERM)
        print_message("no permission to attach to process %d; run as its user and group, or as "
                      "root (in a container, with CAP_SYS_PTRACE)",
                      pid);
    else
        print_message("cannot attach to process %d: %s", pid, strerror(error));
    return false;
}

/* The text after a name such as "\nUid:" in /proc/PID/status; empty if there is none. */
static const char *field(const char *status, const char *name)
{
    const char *found = strstr(status, name);
    return found ? found + strlen(name) + 1 : "";
}

/* Number `index` of the field, or its last if it has fewer. */
static unsigned long number_in(const char *text, int index)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    for (; index > 0 && *end == '\t'; index--)
        number = strtoul(end, &end, 10);
    return number;
}

static void read_status(struct target *target, const char *status)
{
    const pid_t innermost = (pid_t)number_in(field(status, "\nNSpid:"), INT_MAX);
    target->own_pid = innermost ? innermost : target->pid;
    target->uid = (uid_t)number_in(field(status, "\nUid:"), 1);
    target->gid = (gid_t)number_in(field(status, "\nGid:"), 1);
    /* The other two show that the handlers are HotSpot's. */
    const uint64_t needed = SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGPIPE);
    target->takes_sigquit = (strtoull(field(status, "\nSigCgt:"), NULL, 16) & needed) == needed;
}

/* Reads the JVM's state from its hsperfdata counters. Returns false if it publishes none. */
static bool judge_by_counters(const struct target *target, const char *maps, bool *started,
                              bool *disabled)
{
    for (const char *name = maps; (name = strstr(name, "/hsperfdata_")); name++) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "root/tmp%.*s", (int)strcspn(name, "\n"), name);
        JP_AUTO_BUFFER struct jp_buffer counters = {0};
        if (strtol(strrchr(path, '/') + 1, NULL, 10) != target->own_pid ||
            read_file_at(target->proc, path, &counters) != 0 ||
            counters.size <= COUNTERS_ACCESSIBLE_OFFSET)
            continue;
        const char *counter = memmem(counters.data, counters.size, CAPABILITIES_COUNTER,
                                     sizeof(CAPABILITIES_COUNTER));
        *started = counters.data[COUNTERS_ACCESSIBLE_OFFSET] != 0;
        *disabled = counter && counter[sizeof(CAPABILITIES_COUNTER)] == '0';
        return true;
    }
    return false;
}

static bool file_mentions(int at, const char *path, const char *text)
{
    JP_AUTO_BUFFER struct jp_buffer content = {0};
    return read_file_at(at, path, &content) == 0 &&
           memmem(content.data, content.size, text, strlen(text));
}

static bool has_thread(const struct target *target, const char *name)
{
    DIR *tasks = fdopendir(openat(target->proc, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!tasks)
        return false;
    bool found = false;
    for (const struct dirent *task; !found && (task = readdir(tasks));) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "task/%s/comm", task->d_name);
        found = file_mentions(target->proc, path, name);
    }
    closedir(tasks);
    return found;
}

static enum readiness judge_jvm(const struct target *target, const char *maps)
{
    bool started;
    bool disabled;
    if (!judge_by_counters(target, maps, &started, &disabled)) {
        static const char flag[] = "-XX:+DisableAttachMechanism";
        disabled = file_mentions(target->proc, "cmdline", flag) ||
                   file_mentions(target->proc, "environ", flag);
        /* JDK 8 may not name its threads, but it takes SIGQUIT only when it is ready for it. */
        const bool is_jdk_8 = strstr(maps, "/lib/amd64/") || strstr(maps, "/lib/aarch64/");
        started = has_thread(target, "Signal Dispatch") || has_thread(target, "Attach Listener") ||
                  (is_jdk_8 && target->takes_sigquit);
    }
    if (disabled)
        return refuse(target, "has attaching disabled (-XX:+DisableAttachMechanism)");
    return started ? READY : STARTING;
}

static enum readiness inspect(struct target *target)
{
    JP_AUTO_BUFFER struct jp_buffer status = {0};
    JP_AUTO_BUFFER struct jp_buffer maps = {0};
    int error = read_file_at(target->proc, "status", &status);
    if (!error)
        error = read_file_at(target->proc, "maps", &maps);
    if (error) {
        explain_error(target->pid, -error);
        return UNFIT;
    }
    read_status(target, status.data);
    target->has_agent = strstr(maps.data, "/" AGENT_FILE_NAME) != NULL;

    const char state = *field(status.data, "\nState:");
    if ((pid_t)number_in(field(status.data, "\nTgid:"), 0) != target->pid)
        return refuse(target, "is a thread; give the id of its process");
    if (state == 'Z')
        return refuse(target, "has ended");
    if (!strstr(maps.data, "/libjvm.so") || strstr(maps.data, "/libj9vm"))
        return refuse(target, "is not a HotSpot JVM");
    if (state == 'T')
        return refuse(target, "is stopped; let it continue first");
    return judge_jvm(target, maps.data);
}

bool target_open(pid_t pid, struct target *target)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d", pid);
    *target = (struct target){.pid = pid, .proc = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (target->proc < 0)
        return explain_error(pid, errno);

    enum readiness readiness;
    while ((readiness = inspect(target)) == STARTING && deadline_wait(-1))
        continue;
    if (readiness == STARTING)
        print_message("timed out: the JVM in process %d has not finished starting", pid);
    return readiness == READY;
}

static bool become_user(const struct target *target)
{
    if (geteuid() == target->uid && getegid() == target->gid)
        return true;
    return (setgroups(0, NULL) == 0 || errno == EPERM) &&
           setresgid(target->gid, target->gid, target->gid) == 0 &&
           setresuid(target->uid, target->uid, target->uid) == 0;
}

bool target_enter(const struct target *target)
{
    const int root = openat(target->proc, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0 || fchdir(root) != 0)
        return explain_error(target->pid, errno);
    close(root);
    /* So that its symbolic links cannot lead out. Only the privileged may, and only they need to.
     */
    if ((chroot(".") != 0 && errno != EPERM) || !become_user(target))
        return explain_error(target->pid, errno);
    return true;
}

int target_signal(const struct target *target, int signo)
{
#ifdef SYS_pidfd_send_signal
    if (syscall(SYS_pidfd_send_signal, target->proc, signo, NULL, 0) == 0)
        return 0;
    if (errno == ESRCH)
        return -ESRCH;
#endif
    return kill(target->pid, signo) == 0 ? 0 : -errno;
}

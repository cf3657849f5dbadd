#include "cli/run/child.h"

#include "support/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

/* What the caller gave this process, and the command is to get unchanged. */
struct inherited {
    sigset_t mask;
    struct sigaction on_child;
};

static void take_signals(sigset_t *taken, struct inherited *inherited)
{
    static const int signals[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGWINCH};
    sigemptyset(taken);
    for (size_t i = 0; i < JP_COUNT(signals); i++)
        sigaddset(taken, signals[i]);
    sigprocmask(SIG_BLOCK, taken, &inherited->mask);
    /* Where SIGCHLD is ignored, the kernel discards the exit code. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited->on_child);
}

/* A terminal signals the whole foreground group, except that a hang-up goes to the leader. */
static bool should_pass_on(const siginfo_t *info, pid_t child)
{
    if (info->si_code == SI_KERNEL)
        return info->si_signo == SIGHUP && getsid(0) == getpid();
    return info->si_signo != SIGCHLD && info->si_pid != child;
}

static int wait_for(pid_t child, const sigset_t *taken)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        if (sigwaitinfo(taken, &info) > 0 && should_pass_on(&info, child))
            kill(child, info.si_signo);
    }
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static _Noreturn void become(char **command, const struct inherited *inherited, int failure_fd)
{
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    execvp(command[0], command);
    const int cause = errno;
    const bool told = write(failure_fd, &cause, sizeof(cause)) > 0;
    _exit(told && cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int child_run(char **command, bool *started)
{
    sigset_t taken;
    struct inherited inherited;
    take_signals(&taken, &inherited);
    int failure[2] = {-1, -1}; /* Carries errno if exec fails, and closes unused if not. */
    const pid_t child = pipe2(failure, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0)
        become(command, &inherited, failure[1]);
    int cause = errno;
    if (failure[1] >= 0)
        close(failure[1]);
    *started = child > 0 && TEMP_FAILURE_RETRY(read(failure[0], &cause, sizeof(cause))) <= 0;
    if (failure[0] >= 0)
        close(failure[0]);
    if (!*started)
        print_message("cannot run %s: %s", command[0], strerror(cause));
    return child > 0 ? wait_for(child, &taken) : EXIT_CANNOT_RUN;
}

/* The native side of jvmpulse.harness.engines.Natives. */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NATIVE(type, name) JNIEXPORT type JNICALL Java_jvmpulse_harness_engines_Natives_##name

enum {
    PAGE = 4096,
    POLLED = 500
};

static const int claimed[] = {SIGPROF, SIGSTKFLT};
static atomic_int own_signals;
static atomic_int foreign_signals;
static char *guard_page;
static struct sigaction former_segv;

static void on_signal(int signo, siginfo_t *info, void *context)
{
    atomic_fetch_add(info->si_code == SI_TKILL ? &own_signals : &foreign_signals, 1);
}

static void on_segv(int signo, siginfo_t *info, void *context)
{
    if (info->si_addr == guard_page) {
        own_signals++;
        mprotect(guard_page, PAGE, PROT_READ | PROT_WRITE);
    } else if (former_segv.sa_flags & SA_SIGINFO) {
        former_segv.sa_sigaction(signo, info, context);
    } else {
        abort();
    }
}

static void claim_signals(void)
{
    guard_page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < sizeof(claimed) / sizeof(*claimed); i++)
        sigaction(claimed[i], &action, NULL);
    action.sa_sigaction = on_segv;
    sigaction(SIGSEGV, &action, &former_segv);
}

/* With LD_PRELOAD, this comes before the JVM and the agent. */
__attribute__((constructor)) static void claim_early(void)
{
    if (getenv("HARNESS_CLAIM_SIGNALS"))
        claim_signals();
}

NATIVE(void, claimSignals)(JNIEnv *jni, jclass class)
{
    if (!guard_page)
        claim_signals();
}

/* 0 if none has a handler. The JDK uses the last few real-time signals itself. */
static int find_agent_signal(void)
{
    for (int signo = SIGSTKFLT; signo < SIGRTMAX - 8;
         signo = signo < SIGRTMIN ? SIGRTMIN : signo + 1) {
        struct sigaction current;
        if (sigaction(signo, NULL, &current) == 0 && current.sa_flags & SA_SIGINFO)
            return signo;
    }
    return 0;
}

NATIVE(void, takeAgentSignal)(JNIEnv *jni, jclass class)
{
    sigaction(find_agent_signal(), &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    while (!find_agent_signal())
        poll(NULL, 0, 10);
}

NATIVE(jint, raiseOwnSignals)(JNIEnv *jni, jclass class)
{
    own_signals = 0;
    for (size_t i = 0; i < sizeof(claimed) / sizeof(*claimed); i++)
        (void)raise(claimed[i]);
    mprotect(guard_page, PAGE, PROT_NONE);
    *(volatile char *)guard_page = 1;
    return own_signals;
}

NATIVE(jint, takeForeignSignals)(JNIEnv *jni, jclass class)
{
    return atomic_exchange(&foreign_signals, 0);
}

NATIVE(jlong, tickNanos)(JNIEnv *jni, jclass class)
{
    const clockid_t own_ticks = (clockid_t)(~0U << 3 | 4);
    struct timespec time;
    clock_gettime(own_ticks, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

NATIVE(jint, createTimers)(JNIEnv *jni, jclass class, jint most)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    int created = 0;
    int timer;
    while (created < most && syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
        created++;
    return created;
}

NATIVE(void, blockSignals)(JNIEnv *jni, jclass class)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    for (size_t i = 0; i < sizeof(claimed) / sizeof(*claimed); i++)
        sigaddset(&blocked, claimed[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
}

/* Many descriptors keep the call in the kernel for long before it looks for signals and sleeps. */
NATIVE(jint, countInterruptedPolls)(JNIEnv *jni, jclass class, jint calls)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    struct pollfd polled[POLLED];
    for (int i = 0; i < POLLED; i++)
        polled[i] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    int interrupted = 0;
    for (int i = 0; i < calls; i++) {
        for (volatile int spin = 0; spin < 5000; spin++)
            continue;
        interrupted += ppoll(polled, POLLED, &(struct timespec){0, 1000}, NULL) < 0;
    }
    close(ends[0]);
    close(ends[1]);
    return interrupted;
}

NATIVE(void, readZeros)(JNIEnv *jni, jclass class, jint megabytes)
{
    static char buffer[1 << 20];
    const int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    for (int i = 0; i < megabytes; i++)
        if (read(fd, buffer, sizeof(buffer)) < 0)
            abort();
    close(fd);
}

/* The lowest pages of a Java thread's stack are the JVM's guard zones. */
NATIVE(void, spinNearStackEnd)(JNIEnv *jni, jclass class, jint bytes_left)
{
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        abort();
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    volatile int *spin = alloca((uintptr_t)&size - (uintptr_t)lowest - (size_t)bytes_left);
    for (*spin = 0; *spin < 10000000; ++*spin)
        continue;
}

static bool file_contains(const char *path, const char *text)
{
    static char content[1 << 20];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    for (ssize_t got; (got = read(fd, content + size, sizeof(content) - size)) > 0;)
        size += (size_t)got;
    close(fd);
    return memmem(content, size, text, strlen(text)) != NULL;
}

static int inspect_child(void)
{
    struct itimerval timer;
    getitimer(ITIMER_PROF, &timer);
    if (timerisset(&timer.it_value) || file_contains("/proc/self/timers", "ID:"))
        return 1;
    return file_contains("/proc/self/maps", "perf_event") ? 2 : 0;
}

/* The child stops itself, so that the caller can look at its descriptors. */
NATIVE(jint, forkStoppedChild)(JNIEnv *jni, jclass class)
{
    const pid_t child = fork();
    if (child == 0) {
        (void)raise(SIGSTOP);
        _exit(inspect_child());
    }
    return child > 0 && waitpid(child, NULL, WUNTRACED) == child ? child : -errno;
}

NATIVE(jint, finishChild)(JNIEnv *jni, jclass class, jint child)
{
    int status = -1;
    if (child > 0 && kill(child, SIGCONT) == 0)
        waitpid(child, &status, 0);
    return status;
}

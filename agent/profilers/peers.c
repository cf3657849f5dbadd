/*
 * A descriptor is only a number. If one thread closes it while another waits in it, the wait goes
 * on and the number passes to the next file that is opened. So a number is trusted only where that
 * cannot have happened, or where what it leads to now fits the wait.
 */
#include "profilers/peers.h"

#include "arch/memory.h"
#include "hotspot/heap.h"
#include "hotspot/java_thread.h"
#include "hotspot/methods.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvm/pollers.h"
#include "jvmpulse/util.h"
#include "support/status.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LARGEST_FD (1 << 20)
#define CANDIDATES_MAX 64
#define NATIVE_FRAME_WORDS 32

static _Atomic bool is_enabled;

void peers_enable(bool on)
{
    is_enabled = on;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The thread's file may also be missing because the thread has ended. */
static void check_own_syscall_file(void)
{
    char text[8];
    if (thread_read_file(gettid(), "syscall", text, sizeof(text)))
        status_on("peers");
    else
        status_off("peers", "/proc/self/task/*/syscall cannot be read, as in a sandbox or when "
                            "java is setuid or has file capabilities");
}

/* The one descriptor of the system call in which the thread sleeps, or -1. */
static int awaited_descriptor(pid_t tid)
{
    static bool has_failed;
    char text[64]; /* "number argument argument ...", or "running" */
    const bool failed = !thread_read_file(tid, "syscall", text, sizeof(text));
    if (failed || has_failed)
        check_own_syscall_file();
    has_failed = failed;
    if (failed)
        return -1;

    char *at = text;
    const long number = strtol(at, &at, 10);
    if (at == text)
        return -1;
    const uintptr_t first = strtoul(at, &at, 16);
    const uintptr_t second = strtoul(at, &at, 16);
    if (number == SYS_poll || number == SYS_ppoll) {
        struct pollfd polled;
        return (uint32_t)second == 1 && !memory_copy(first, sizeof(polled), &polled) ? polled.fd
                                                                                     : -1;
    }
    static const long takes_descriptor[] = {
        SYS_read,      SYS_readv,  SYS_pread64, SYS_recvfrom,  SYS_recvmsg,   SYS_write,
        SYS_writev,    SYS_sendto, SYS_sendmsg, SYS_pwrite64,  SYS_connect,   SYS_fsync,
        SYS_fdatasync, SYS_fcntl,  SYS_flock,   SYS_ftruncate, SYS_fallocate,
    };
    for (size_t i = 0; i < JP_COUNT(takes_descriptor); i++)
        if (number == takes_descriptor[i])
            return (int)first;
    return -1;
}

/*
 * The JDK's sockets and channels keep a descriptor open until its last user has left, and the
 * resolver's are its own. The streams of java.io do not, and of other libraries nothing is known.
 */
static bool keeps_descriptor_open(const char *class)
{
    return starts_with(class, "sun/nio/ch/") || starts_with(class, "java/net/Socket") ||
           starts_with(class, "java/net/PlainSocketImpl") || starts_with(class, "java/net/Inet");
}

/* The class is initialised, since a thread is in one of its methods. */
static uintptr_t offset_of_fd(const char *class_name, const char *type)
{
    JNIEnv *jni = jvm_own_jni();
    jclass class = jvm_boot_class(jni, class_name);
    const uintptr_t offset = heap_field_offset(jvm_field(jni, class, "fd", type));
    (*jni)->DeleteLocalRef(jni, class);
    return offset;
}

/*
 * The stream is among the words of its native method's frame, and close() sets its number to -1.
 * A stream that has taken the number over is younger than the sleep, so it is not there.
 */
static bool stream_is_open(const struct thread *thread, const char *class, int fd)
{
    static const char *const streams[] = {"java/io/FileInputStream", "java/io/FileOutputStream",
                                          "java/io/RandomAccessFile"};
    static uintptr_t descriptor_offsets[JP_COUNT(streams)];
    static uintptr_t number_offset;
    size_t i = 0;
    while (i < JP_COUNT(streams) && strcmp(class, streams[i]) != 0)
        i++;
    JNIEnv *its_jni = thread->jni;
    if (i == JP_COUNT(streams) || !its_jni || !walker.uses_tables)
        return false;
    if (!descriptor_offsets[i]) {
        descriptor_offsets[i] = offset_of_fd(class, "Ljava/io/FileDescriptor;");
        number_offset = offset_of_fd("java/io/FileDescriptor", "I");
    }
    const uintptr_t sp = java_thread_anchor(java_thread_of(its_jni)).sp;
    for (size_t word = 0; word < NATIVE_FRAME_WORDS; word++) {
        const uintptr_t object = memory_word(sp + word * sizeof(uintptr_t));
        const uintptr_t descriptor = heap_read_reference(object, descriptor_offsets[i]);
        int number = -1;
        if (descriptor && !memory_copy(descriptor + number_offset, sizeof(number), &number) &&
            number == fd)
            return true;
    }
    return false;
}

/* A wait for a disk is brief and cannot be interrupted. One for a pipe or terminal may be long. */
static bool fits_the_wait(const struct thread *thread, const char *class,
                          const struct descriptor *descriptor)
{
    if (descriptor_is_socket(descriptor))
        return false;
    if (starts_with(descriptor->target, "/dev/pts/") || fcntl(descriptor->fd, F_GETPIPE_SZ) > 0)
        return stream_is_open(thread, class, descriptor->fd);
    return thread_kernel_state(thread->tid) == 'D';
}

bool peer_of_sleeper(const struct thread *thread, struct frame innermost, char name[PEER_SIZE])
{
    struct descriptor descriptor;
    const int fd = is_enabled ? awaited_descriptor(thread->tid) : -1;
    if (fd < 0 || !descriptor_read(fd, &descriptor))
        return false;
    struct method_view method;
    char class[32];
    if (innermost.type != FRAME_JAVA || !method_view_of_key(innermost.id, &method) ||
        !symbol_read(method.class_symbol, sizeof(class), class))
        class[0] = '\0';
    return (keeps_descriptor_open(class) || fits_the_wait(thread, class, &descriptor)) &&
           peer_name(&descriptor, name);
}

/*
 * The poller needs the descriptor again when the thread wakes, so it is among the numbers in the
 * thread's innermost frames. The poller's own table says which of them it is.
 */
static int polled_descriptor(JNIEnv *jni, jobject thread, const struct unmounted *unmounted)
{
    int32_t tried[CANDIDATES_MAX];
    size_t count = 0;
    for (size_t i = 0; i < unmounted->slot_count && count < CANDIDATES_MAX; i++) {
        const int32_t number = unmounted->slots[i];
        bool is_new = number > 0 && number < LARGEST_FD;
        for (size_t j = 0; is_new && j < count; j++)
            is_new = tried[j] != number;
        if (!is_new)
            continue;
        if (poller_has(jni, number, thread))
            return number;
        tried[count++] = number;
    }
    return -1;
}

/* If the number stands for one socket before and after the second look, that is the thread's. */
bool peer_of_unmounted(JNIEnv *jni, jobject thread, const struct unmounted *unmounted,
                       char name[PEER_SIZE])
{
    struct descriptor before;
    struct descriptor after;
    const int fd = is_enabled ? polled_descriptor(jni, thread, unmounted) : -1;
    return fd >= 0 && descriptor_read(fd, &before) && poller_has(jni, fd, thread) &&
           peer_name(&before, name) && descriptor_read(fd, &after) &&
           strcmp(before.target, after.target) == 0;
}

#include "jvm/threads.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct thread_registry thread_registry;

struct thread *thread_find(pid_t tid)
{
    for (uint32_t i = 0; i < THREADS_INDEX_REACH; i++) {
        const uint16_t entry = thread_registry.index[((uint32_t)tid + i) % THREADS_INDEX_SIZE];
        if (entry && thread_registry.slots[entry - 1].tid == tid)
            return &thread_registry.slots[entry - 1];
    }
    return NULL;
}

struct thread *thread_current(void)
{
    return thread_find((pid_t)syscall(SYS_gettid));
}

/* A handler may have interrupted the very write that it would wait for, so it does not retry. */
void thread_name(const struct thread *thread, char name[THREAD_NAME_SIZE])
{
    if (thread) {
        const uint32_t version = atomic_load_explicit(&thread->name_version, memory_order_acquire);
        size_t size = 0;
        while (size < THREAD_NAME_SIZE - 1 &&
               (name[size] = atomic_load_explicit(&thread->name[size], memory_order_acquire)))
            size++;
        name[size] = '\0';
        if (version % 2 == 0 && version == thread->name_version)
            return;
    }
    memcpy(name, THREAD_UNKNOWN, sizeof(THREAD_UNKNOWN));
}

bool thread_read_file(pid_t tid, const char *file, char *text, size_t capacity)
{
    char path[64] = "/proc/self/task/";
    char *end = path + strlen(path);
    for (pid_t rest = tid; rest > 0; rest /= 10)
        end++;
    *end = '/';
    memcpy(end + 1, file, strlen(file) + 1);
    for (pid_t rest = tid; rest > 0; rest /= 10)
        *--end = (char)('0' + rest % 10);

    const long fd = tid > 0 ? syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    const long size = syscall(SYS_read, fd, text, capacity - 1);
    syscall(SYS_close, fd);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

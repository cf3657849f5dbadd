#include "stacks/native/memory.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* The kernel reads the new mask before it refuses the operation. No sandbox forbids this call. */
bool memory_is_readable(uintptr_t address)
{
    const uintptr_t page = address - address % MEMORY_PAGE;
    return page && syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) != 0 &&
           errno == EINVAL;
}

int memory_copy(uintptr_t address, size_t size, void *out)
{
    const struct iovec to = {out, size};
    const struct iovec from = {(void *)address, size};
    /* By thread, as the process's first thread may have ended. */
    const long copied =
        syscall(SYS_process_vm_readv, syscall(SYS_gettid), &to, 1UL, &from, 1UL, 0UL);
    if (copied < 0)
        return -errno;
    return (size_t)copied == size ? 0 : -EFAULT;
}

/* An alternate stack seldom ends in a guard page, but the kernel says where it lies. */
bool memory_has_stack_room(const stack_t *alternate, size_t bytes)
{
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    const uintptr_t left = here - (uintptr_t)alternate->ss_sp;
    if (left < alternate->ss_size)
        return left >= bytes;
    for (size_t below = MEMORY_PAGE; below <= bytes; below += MEMORY_PAGE)
        if (!memory_is_readable(here - below))
            return false;
    return true;
}

/* Adds getrandom(), which glibc has only from 2.25. A kernel without it answers ENOSYS. */
#pragma once

#include <unistd.h>

#if __GLIBC_PREREQ(2, 25)
#include_next <sys/random.h>
#else
#include <linux/random.h>
#include <sys/syscall.h>

static inline ssize_t getrandom(void *bytes, size_t size, unsigned flags)
{
    return syscall(__NR_getrandom, bytes, size, flags);
}
#endif

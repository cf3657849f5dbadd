/* Puts hooks between every library and the functions that give and take back native memory. */
#pragma once

#include "stacks/native/import_slots.h"

#include <stdint.h>

/*
 * Installs what is missing. The hooks then stay for good: a library may have kept the address of
 * one. Returns 0, or negative errno, and then no allocation may be sampled.
 */
int interception_install(void);

/*
 * Every hook has integers for arguments, so one type serves them all. X(symbol, size) stands for a
 * function that returns a new block, whose size it has in the arguments `a` and `b`.
 */
// clang-format off
#define EACH_ALLOCATING(X) \
    X(malloc, a) X(calloc, a * b) X(aligned_alloc, b) X(memalign, b) X(valloc, a) X(pvalloc, a) \
    X(mallocx, a) \
    X(_Znwm, a) X(_ZnwmRKSt9nothrow_t, a) \
    X(_ZnwmSt11align_val_t, a) X(_ZnwmSt11align_val_tRKSt9nothrow_t, a) \
    X(_Znam, a) X(_ZnamRKSt9nothrow_t, a) \
    X(_ZnamSt11align_val_t, a) X(_ZnamSt11align_val_tRKSt9nothrow_t, a)

/* These free the block that is their first argument. */
#define EACH_FREEING(X) \
    X(free) X(free_sized) X(free_aligned_sized) X(__libc_free) X(dallocx) X(sdallocx) X(tc_free) \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t) \
    X(_ZdlPvSt11align_val_t) X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
    X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvRKSt9nothrow_t) \
    X(_ZdaPvSt11align_val_t) X(_ZdaPvmSt11align_val_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define EACH_OTHER(X) X(realloc) X(rallocx) X(posix_memalign) X(munmap) X(mremap) X(mmap) X(mmap64)
// clang-format on

#define EACH_HOOK(X) EACH_FREEING(X) EACH_OTHER(X) EACH_ALLOCATING(X)

#define HOOK_NUMBER(symbol, ...) HOOK_##symbol,
enum hook {
    EACH_HOOK(HOOK_NUMBER) HOOK_COUNT
};

/* The original is set once, before its hook is installed, and stays NULL for one that is not. */
extern struct import_redirect hook_redirects[HOOK_COUNT] __attribute__((visibility("hidden")));

/*
 * The hooks. For nearly every call a hook makes one test and jumps to the original. The rest is in
 * functions of its own, which it also jumps to, so that the fast way needs no frame.
 */
#include "profilers/native/interception.h"

#include "arch/memory.h"
#include "profilers/native/blocks.h"
#include "profilers/native/capture.h"
#include "profilers/native/countdown.h"
#include "profilers/native/regions.h"

#include <errno.h>
#include <sys/mman.h>

/* Older headers lack its name. */
#define REMAP_DOES_NOT_UNMAP 4

#define SLOW __attribute__((noinline))
#define FAST __attribute__((aligned(64)))
#define RARELY(condition) __builtin_expect(condition, 0)
/* A macro, since it is of the function in which it stands. */
#define CALLER registers_of_caller(__builtin_frame_address(0))

typedef uintptr_t memory_function(uintptr_t a, uintptr_t b, uintptr_t c);

static inline uintptr_t call(enum hook hook, uintptr_t a, uintptr_t b, uintptr_t c)
{
    return ((memory_function *)hook_redirects[hook].original)(a, b, c);
}

/* If a new block has the address of one that is held, that one was freed behind the hooks' back. */
static void note_block(struct registers at, uintptr_t block, size_t size, uint64_t weight)
{
    if (!block || !weight)
        return;
    const int saved_errno = errno;
    const struct holding stale = block_take(block);
    if (stale.weight) {
        site_distrust(stale.site);
        holding_note_freed(stale);
        holding_losses.frees++;
    }
    const struct holding holding = capture_block(at, size, weight);
    if (holding.weight)
        block_add(block, holding);
    errno = saved_errno;
}

/* Holds nothing while the original runs, since operator new may throw. */
SLOW static uintptr_t allocate_chosen(uintptr_t a, uintptr_t b, uintptr_t c, enum hook hook,
                                      size_t size)
{
    const uint64_t weight = countdown_weigh(size);
    const uintptr_t block = call(hook, a, b, c);
    note_block(CALLER, block, size, weight);
    return block;
}

SLOW static uintptr_t free_suspect(uintptr_t block, uintptr_t b, uintptr_t c, enum hook hook)
{
    holding_note_freed(block_take(block));
    return call(hook, block, b, c);
}

/* Counts as a free and a new allocation, unless it fails. A size of 0 frees the block. */
SLOW static uintptr_t resize_chosen(uintptr_t old, size_t size, uintptr_t c, enum hook hook,
                                    bool has_expired)
{
    const uint64_t weight = has_expired ? countdown_weigh(size) : 0;
    const struct holding former = block_take(old);
    const uintptr_t block = call(hook, old, size, c);
    if (!block && size && former.weight)
        block_add(old, former);
    else
        holding_note_freed(former);
    note_block(CALLER, block, size, weight);
    return block;
}

SLOW static uintptr_t align_chosen(uintptr_t out, uintptr_t alignment, size_t size)
{
    const uint64_t weight = countdown_weigh(size);
    const uintptr_t result = call(HOOK_posix_memalign, out, alignment, size);
    if ((int)result == 0)
        note_block(CALLER, *(const uintptr_t *)out, size, weight);
    return result;
}

#define DEFINE_ALLOCATING(symbol, size)                                        \
    FAST static uintptr_t hook_##symbol(uintptr_t a, uintptr_t b, uintptr_t c) \
    {                                                                          \
        if (RARELY(countdown_expires(size)))                                   \
            return allocate_chosen(a, b, c, HOOK_##symbol, size);              \
        return call(HOOK_##symbol, a, b, c);                                   \
    }
EACH_ALLOCATING(DEFINE_ALLOCATING)

#define DEFINE_FREEING(symbol)                                                     \
    FAST static uintptr_t hook_##symbol(uintptr_t block, uintptr_t b, uintptr_t c) \
    {                                                                              \
        if (RARELY(block_may_be_held(block)))                                      \
            return free_suspect(block, b, c, HOOK_##symbol);                       \
        return call(HOOK_##symbol, block, b, c);                                   \
    }
EACH_FREEING(DEFINE_FREEING)

#define DEFINE_RESIZING(symbol)                                                  \
    FAST static uintptr_t hook_##symbol(uintptr_t old, size_t size, uintptr_t c) \
    {                                                                            \
        const bool has_expired = countdown_expires(size);                        \
        if (RARELY(has_expired || block_may_be_held(old)))                       \
            return resize_chosen(old, size, c, HOOK_##symbol, has_expired);      \
        return call(HOOK_##symbol, old, size, c);                                \
    }
DEFINE_RESIZING(realloc)
DEFINE_RESIZING(rallocx)

static uintptr_t hook_posix_memalign(uintptr_t out, uintptr_t alignment, size_t size)
{
    if (RARELY(countdown_expires(size)))
        return align_chosen(out, alignment, size);
    return call(HOOK_posix_memalign, out, alignment, size);
}

/* Any new mapping replaces what was there. One that cannot be touched only reserves addresses. */
static void note_mapping(struct registers at, void *start, size_t size, int protection, int flags)
{
    if (start == MAP_FAILED)
        return;
    const int saved_errno = errno;
    regions_cut((uintptr_t)start, size);
    if (flags & MAP_ANONYMOUS && protection != PROT_NONE) {
        const struct holding holding = capture_region(at, region_pages(size));
        if (holding.weight)
            region_add((uintptr_t)start, size, holding);
    }
    errno = saved_errno;
}

#define DEFINE_MAPPING(symbol)                                                             \
    static void *hook_##symbol(void *hint, size_t size, int protection, int flags, int fd, \
                               off_t offset)                                               \
    {                                                                                      \
        __typeof__(mmap) *map = hook_redirects[HOOK_##symbol].original;                    \
        void *start = map(hint, size, protection, flags, fd, offset);                      \
        note_mapping(CALLER, start, size, protection, flags);                              \
        return start;                                                                      \
    }
DEFINE_MAPPING(mmap)
DEFINE_MAPPING(mmap64)

static bool is_range(uintptr_t start, size_t size)
{
    return start % MEMORY_PAGE == 0 && size > 0 && size < INT64_MAX / 2;
}

static uintptr_t hook_munmap(uintptr_t start, size_t size)
{
    if (is_range(start, size))
        regions_cut(start, size);
    return call(HOOK_munmap, start, size, 0);
}

/* Only a region that is held is known to be anonymous. It keeps its site wherever it goes. */
static void *hook_mremap(void *old, size_t old_size, size_t size, int flags, void *target)
{
    const bool leaves = is_range((uintptr_t)old, old_size) && !(flags & REMAP_DOES_NOT_UNMAP);
    const struct holding holding = leaves ? region_copy((uintptr_t)old) : (struct holding){0};
    if (holding.weight)
        regions_cut((uintptr_t)old, old_size);
    __typeof__(mremap) *remap = hook_redirects[HOOK_mremap].original;
    void *start = remap(old, old_size, size, flags, target);
    if (start != MAP_FAILED)
        regions_cut((uintptr_t)start, size);
    if (holding.weight && start != MAP_FAILED)
        region_add((uintptr_t)start, size, holding);
    else if (holding.weight)
        region_add((uintptr_t)old, old_size, holding);
    return start;
}

#define REDIRECT(symbol, ...) {#symbol, NULL, (void *)hook_##symbol},
struct import_redirect hook_redirects[HOOK_COUNT] = {EACH_HOOK(REDIRECT)};

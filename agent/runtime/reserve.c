#include "runtime/reserve.h"

#include "jvmpulse/util.h"
#include "stacks/native/import_slots.h"
#include "support/cost.h"

#include <link.h>
#include <malloc.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RESERVE_SHIFT 24
#define RESERVE_BYTES ((size_t)1 << RESERVE_SHIFT)
#define MAX_LIBRARIES 8

/* With its header, a block's size is a power of two. */
struct block {
    struct block *next_free;
    unsigned shift;
    _Alignas(max_align_t) char bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *reserve;
static size_t used;
static struct block *free_blocks[RESERVE_SHIFT + 1];

/* What the agent's own imports led to, which may be the native profile's hooks. */
static struct {
    __typeof__(malloc) *malloc;
    __typeof__(calloc) *calloc;
    __typeof__(realloc) *realloc;
    __typeof__(free) *free;
} former;

/* Not through mmap(), whose callers the native profile would charge for it. */
void reserve_prepare(void)
{
    void *start = (void *)syscall(SYS_mmap, NULL, RESERVE_BYTES, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    if (start == MAP_FAILED)
        return;
    madvise(start, RESERVE_BYTES, MADV_NOHUGEPAGE);
    reserve = start;
}

/* NULL unless the bytes are from the reserve. */
static struct block *block_of(void *bytes)
{
    return (uintptr_t)bytes - (uintptr_t)reserve < RESERVE_BYTES
               ? (struct block *)((char *)bytes - offsetof(struct block, bytes))
               : NULL;
}

/* NULL if there is no room, or the thread is the application's. */
static void *take(size_t size)
{
    if (size > RESERVE_BYTES / 2 || !cost_is_own_thread())
        return NULL;
    unsigned shift = 0;
    while ((size_t)1 << shift < sizeof(struct block) + JP_MAX(size, 1))
        shift++;
    pthread_mutex_lock(&lock);
    struct block *block = free_blocks[shift];
    if (block) {
        free_blocks[shift] = block->next_free;
    } else if (used + ((size_t)1 << shift) <= RESERVE_BYTES) {
        block = (struct block *)(reserve + used);
        block->shift = shift;
        used += (size_t)1 << shift;
    }
    pthread_mutex_unlock(&lock);
    return block ? block->bytes : NULL;
}

static void *reserve_malloc(size_t size)
{
    void *bytes = take(size);
    return bytes ? bytes : former.malloc(size);
}

static void *reserve_calloc(size_t count, size_t size)
{
    size_t total;
    void *bytes = __builtin_mul_overflow(count, size, &total) ? NULL : take(total);
    return bytes ? memset(bytes, 0, total) : former.calloc(count, size);
}

static void reserve_free(void *bytes)
{
    struct block *block = block_of(bytes);
    if (block) {
        pthread_mutex_lock(&lock);
        block->next_free = free_blocks[block->shift];
        free_blocks[block->shift] = block;
        pthread_mutex_unlock(&lock);
    } else if (!cost_is_own_thread()) {
        former.free(bytes);
    }
}

static void *reserve_realloc(void *old, size_t size)
{
    const struct block *block = block_of(old);
    if (!block && !cost_is_own_thread())
        return former.realloc(old, size);
    const size_t old_size =
        block ? ((size_t)1 << block->shift) - sizeof(*block) : malloc_usable_size(old);
    if (old && size <= old_size)
        return old;
    void *bytes = reserve_malloc(size);
    if (bytes && old) {
        memcpy(bytes, old, old_size);
        reserve_free(old);
    }
    return bytes;
}

static char *reserve_strndup(const char *text, size_t limit)
{
    const size_t size = strnlen(text, limit);
    char *copy = reserve_calloc(size + 1, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

static char *reserve_strdup(const char *text)
{
    return reserve_strndup(text, strlen(text));
}

JP_PRINTF(2, 0) static int reserve_vasprintf(char **text, const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    const int size = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    *text = size < 0 ? NULL : reserve_malloc((size_t)size + 1);
    return *text ? vsnprintf(*text, (size_t)size + 1, format, arguments) : -1;
}

struct libraries {
    const void *inside[MAX_LIBRARIES];
    size_t count;
};

/* Each of these frees its own blocks, so none from the reserve reaches the real free(). */
static int find_sending_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    static const char *const names[] = {"/libcurl", "/libcrypto.", "/libssl."};
    struct libraries *found = argument;
    for (size_t i = 0; i < JP_COUNT(names) && found->count < MAX_LIBRARIES; i++)
        if (strstr(library->dlpi_name, names[i]))
            found->inside[found->count++] = library->dlpi_phdr;
    return 0;
}

void reserve_open(void)
{
    if (!reserve || former.malloc)
        return;
    former = (__typeof__(former)){malloc, calloc, realloc, free};
    const struct import_redirect freeing = {"free", (void *)former.free, (void *)reserve_free};
    const struct import_redirect resizing = {"realloc", (void *)former.realloc,
                                             (void *)reserve_realloc};
    const struct import_redirect allocating[] = {
        {"malloc", (void *)former.malloc, (void *)reserve_malloc},
        {"calloc", (void *)former.calloc, (void *)reserve_calloc},
        {"strdup", (void *)strdup, (void *)reserve_strdup},
        {"strndup", (void *)strndup, (void *)reserve_strndup},
        {"vasprintf", (void *)vasprintf, (void *)reserve_vasprintf},
    };
    struct libraries libraries = {{&former}, 1};
    dl_iterate_phdr(find_sending_library, &libraries);
    for (size_t i = 0; i < libraries.count; i++) {
        const void *inside = libraries.inside[i];
        if (import_slots_redirect(inside, &freeing, 1) > 0 &&
            import_slots_redirect(inside, &resizing, 1) >= 0)
            import_slots_redirect(inside, allocating, JP_COUNT(allocating));
    }
}

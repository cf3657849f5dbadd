#include "profilers/metrics/allocator.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"

#include <dlfcn.h>

static int (*jemalloc_control)(const char *name, void *value, size_t *size, void *next,
                               size_t next_size);
static int (*tcmalloc_property)(const char *name, size_t *value);

/*
 * A library that only brings its own allocator along does not count. The symbol malloc itself may
 * lead to the hook of the native profile.
 */
static void *beside_malloc(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    const void *library = library_of(dlsym(RTLD_DEFAULT, "malloc_usable_size"));
    return function && library_of(function) == library ? function : NULL;
}

enum allocator allocator_identify(void)
{
    jemalloc_control = beside_malloc("mallctl");
    tcmalloc_property = beside_malloc("MallocExtension_GetNumericProperty");
    if (jemalloc_control)
        return ALLOCATOR_JEMALLOC;
    if (tcmalloc_property)
        return ALLOCATOR_TCMALLOC;
    return beside_malloc("gnu_get_libc_version") ? ALLOCATOR_GLIBC : ALLOCATOR_UNKNOWN;
}

static bool read_number(const char *name, int64_t *out)
{
    size_t value = 0;
    size_t size = sizeof value;
    const bool is_known = jemalloc_control ? jemalloc_control(name, &value, &size, NULL, 0) == 0
                                           : tcmalloc_property(name, &value);
    *out = (int64_t)value;
    return is_known;
}

static bool read_jemalloc(struct allocator_totals *out)
{
    uint64_t epoch = 1; /* Writing it renews the statistics. */
    int64_t allocated, metadata, resident;
    if (jemalloc_control("epoch", NULL, NULL, &epoch, sizeof epoch) != 0 ||
        !read_number("stats.allocated", &allocated) || !read_number("stats.metadata", &metadata) ||
        !read_number("stats.resident", &resident))
        return false;
    out->in_use = allocated + metadata;
    out->retained = JP_MAX(resident - out->in_use, 0);
    return true;
}

static bool read_tcmalloc(struct allocator_totals *out)
{
    int64_t allocated, heap, released;
    if (!read_number("generic.current_allocated_bytes", &allocated) ||
        !read_number("generic.heap_size", &heap) ||
        !read_number("tcmalloc.pageheap_unmapped_bytes", &released))
        return false;
    out->in_use = allocated;
    out->retained = JP_MAX(heap - released - allocated, 0);
    return true;
}

bool allocator_read(struct allocator_totals *out)
{
    return jemalloc_control ? read_jemalloc(out) : tcmalloc_property && read_tcmalloc(out);
}

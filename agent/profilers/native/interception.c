#include "profilers/native/interception.h"

#include "jvm/jvm.h"
#include "profilers/native/capture.h"
#include "stacks/native/libraries.h"
#include "stacks/native/native.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>

#define MOST_TRIES 8

static struct import_redirect found[HOOK_COUNT];
static size_t found_count;

static bool in_same_library(const void *a, const void *b)
{
    struct mapping library;
    return mapping_find((uintptr_t)a, &library) && (uintptr_t)b >= library.start &&
           (uintptr_t)b < library.end;
}

/*
 * The blocks' functions count only in the library that has malloc(). Any other, such as the
 * operator new of libstdc++, calls that one, or belongs to an allocator whose frees are not seen.
 */
static void find_originals(void)
{
    native_refresh();
    const void *allocator = dlsym(RTLD_DEFAULT, "malloc");
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        void *original = dlsym(RTLD_DEFAULT, hook_redirects[i].name);
        const bool maps =
            i == HOOK_munmap || i == HOOK_mremap || i == HOOK_mmap || i == HOOK_mmap64;
        if (original && (maps || in_same_library(allocator, original))) {
            hook_redirects[i].original = original;
            found[found_count++] = hook_redirects[i];
        }
    }
    dlerror();
    capture.in_jvm = (uintptr_t)jvm_symbol("JNI_CreateJavaVM");
    if (!in_same_library(allocator, (const void *)gnu_get_libc_version()))
        capture.in_allocator = (uintptr_t)allocator;
}

/*
 * The JVM looks up a symbol in each library that it loads, before any Java code can call it. So the
 * library's first allocations have their native frames without waiting for the next scan.
 */
static void *look_up_symbol(void *library, const char *name)
{
    native_refresh();
    return dlsym(library, name);
}

/* The exports come first, so that a library which is loaded meanwhile is covered either way. */
int interception_install(void)
{
    static bool has_searched;
    if (!has_searched)
        find_originals();
    has_searched = true;
    if (!hook_redirects[HOOK_free].original || !hook_redirects[HOOK_realloc].original)
        return -ENOENT;

    int result = import_slots_redirect_exports(found, found_count);
    if (result < 0)
        return result;
    import_slots_redirect((const void *)capture.in_jvm,
                          &(struct import_redirect){"dlsym", dlsym, look_up_symbol}, 1);
    int tries = 0;
    do
        result = import_slots_redirect_all(found, found_count);
    while (result == -EAGAIN && ++tries < MOST_TRIES);
    return result < 0 ? result : 0;
}

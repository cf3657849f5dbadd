#include "support/instance.h"

#include "jvmpulse/buffer.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* Other copies, of any version, find this by name: keep its name and type. */
__attribute__((visibility("default"))) int jvmpulse_claimed;

static int list_library(struct dl_phdr_info *library, size_t size, void *names)
{
    if (library->dlpi_name && *library->dlpi_name)
        jp_buffer_append(names, library->dlpi_name, strlen(library->dlpi_name) + 1);
    return 0;
}

static bool has_claimed(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return false;
    const int *claimed = dlsym(library, "jvmpulse_claimed");
    const bool found = claimed && *claimed;
    dlclose(library);
    return found;
}

bool instance_claim(void)
{
    if (jvmpulse_claimed)
        return false;

    /* Listed first, because dlopen() within the iteration would invert the linker's locks. */
    JP_AUTO_BUFFER struct jp_buffer names = {0};
    dl_iterate_phdr(list_library, &names);
    for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1)
        if (has_claimed(names.data + at))
            return false;
    jvmpulse_claimed = 1;
    return true;
}

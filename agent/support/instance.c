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

/* The address outlives the handle, since a copy of the agent is never unloaded. */
static void *symbol_if_claimed(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return NULL;
    const int *claimed = dlsym(library, "jvmpulse_claimed");
    void *symbol = claimed && *claimed ? dlsym(library, name) : NULL;
    dlclose(library);
    return symbol;
}

void *instance_other_symbol(const char *name)
{
    if (jvmpulse_claimed)
        return NULL;

    /* Listed first, because dlopen() within the iteration would invert the linker's locks. */
    JP_AUTO_BUFFER struct jp_buffer names = {0};
    dl_iterate_phdr(list_library, &names);
    void *symbol = NULL;
    for (size_t at = 0; !symbol && at < names.size; at += strlen(names.data + at) + 1)
        symbol = symbol_if_claimed(names.data + at, name);
    return symbol;
}

bool instance_claim(void)
{
    if (jvmpulse_claimed || instance_other_symbol("jvmpulse_claimed"))
        return false;
    jvmpulse_claimed = 1;
    return true;
}

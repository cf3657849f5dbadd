/*
 * Sends the calls that loaded libraries make to a named function to another one, by changing the
 * addresses that the dynamic linker has filled in. No code is changed. Nothing is ever put back, so
 * a replacement must stay valid. All three wait for the dynamic linker's locks.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct import_redirect {
    const char *name;
    void *original; /* A slot that is bound to anything else is left alone. */
    void *replacement;
};

/*
 * In the library that holds the address `inside`, which must have finished loading. A slot that is
 * not bound yet is changed too. Returns how many slots now lead to a replacement, or -errno.
 */
int import_slots_redirect(const void *inside, const struct import_redirect *redirects,
                          size_t count);

/* The same for the bound slots of every library. -EAGAIN if one began to load meanwhile. */
int import_slots_redirect_all(const struct import_redirect *redirects, size_t count);

/*
 * Changes the symbols that export the originals, so that whatever is bound from now on gets the
 * replacements: libraries loaded later, lazy slots and dlsym(). Returns 0 or -errno. If one is not
 * exported by the library that it lies in, that is -ENOENT, and the rest are left.
 */
int import_slots_redirect_exports(const struct import_redirect *redirects, size_t count);

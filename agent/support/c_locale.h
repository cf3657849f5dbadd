/*
 * The JVM calls setlocale(), which changes how libc, jansson and libcurl read and write numbers and
 * word their errors. The agent's threads and entry points therefore use the "C" locale, for the
 * calling thread only. Callbacks on the application's threads need just jvmpulse/ascii.h.
 */
#pragma once

#include <locale.h>

/* Returns the thread's former locale. For "C", newlocale() gives a static object and cannot fail.
 */
static inline locale_t c_locale_enter(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static inline void c_locale_leave(const locale_t *former)
{
    uselocale(*former);
}

#define C_LOCALE_SCOPE \
    __attribute__((cleanup(c_locale_leave), unused)) const locale_t former_locale = c_locale_enter()

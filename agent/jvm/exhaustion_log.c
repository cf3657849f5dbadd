/* The JVM formats a log message first, and then prints its decorations and its text one by one. */
#include "jvm/exhaustion_log.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "stacks/native/import_slots.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define MESSAGE "Posting Resource Exhausted event"
#define FIRST_JDK_WITH_LOGGING 9

/* Hardened builds of the JVM call these. */
static int (*checked_format)(char *, size_t, int, size_t, const char *, va_list);
static int (*checked_print)(FILE *, int, const char *, va_list);

/* Until then no thread-local storage is touched, which may allocate. */
static atomic_bool has_muted;
static _Thread_local bool is_muted;

static void note_format(const char *format)
{
    if (format[0] == MESSAGE[0] && strncmp(format, MESSAGE, strlen(MESSAGE)) == 0) {
        has_muted = true;
        is_muted = true;
    }
}

/* The text comes last. Not every thread that logs it goes on to the callback. */
static bool should_drop(const FILE *stream, const char *format)
{
    if (!has_muted || !is_muted || (stream != stdout && stream != stderr))
        return false;
    is_muted = !strchr(format, '\n');
    return true;
}

JP_PRINTF(3, 0) static int on_format(char *text, size_t size, const char *format, va_list arguments)
{
    note_format(format);
    return vsnprintf(text, size, format, arguments);
}

static int on_checked_format(char *text, size_t size, int level, size_t room, const char *format,
                             va_list arguments)
{
    note_format(format);
    return checked_format(text, size, level, room, format, arguments);
}

/* The JVM would complain of a line that took no bytes. */
JP_PRINTF(2, 0) static int on_print(FILE *stream, const char *format, va_list arguments)
{
    return should_drop(stream, format) ? vsnprintf(NULL, 0, format, arguments)
                                       : vfprintf(stream, format, arguments);
}

JP_PRINTF(3, 0)
static int on_checked_print(FILE *stream, int level, const char *format, va_list arguments)
{
    return should_drop(stream, format) ? vsnprintf(NULL, 0, format, arguments)
                                       : checked_print(stream, level, format, arguments);
}

bool exhaustion_log_mute(void)
{
    if (jvm_version() < FIRST_JDK_WITH_LOGGING)
        return true;
    checked_format = dlsym(RTLD_DEFAULT, "__vsnprintf_chk");
    checked_print = dlsym(RTLD_DEFAULT, "__vfprintf_chk");
    const struct import_redirect redirects[] = {
        {"vsnprintf", (void *)vsnprintf, (void *)on_format},
        {"vfprintf", (void *)vfprintf, (void *)on_print},
        {"__vsnprintf_chk", (void *)checked_format, (void *)on_checked_format},
        {"__vfprintf_chk", (void *)checked_print, (void *)on_checked_print},
    };
    return import_slots_redirect(jvm_library(), redirects, JP_COUNT(redirects)) >= 2;
}

void exhaustion_log_end_line(void)
{
    is_muted = false;
}

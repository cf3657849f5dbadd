#include "jvmpulse/error.h"

#include <stdarg.h>
#include <stdio.h>

int jp_fail(struct jp_error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->text, sizeof(error->text), format, arguments);
    va_end(arguments);
    return code;
}

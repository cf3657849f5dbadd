/* Apart from record.c, so that the agent can use these without linking a JSON parser. */
#include "jvmpulse/record.h"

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

const char *jp_field_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t jp_field_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool jp_is_label_set(json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (!json_is_string(value))
            return false;
    }
    return json_is_object(object);
}

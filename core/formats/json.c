#include "jvmpulse/formats/json.h"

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

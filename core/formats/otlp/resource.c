#include "jvmpulse/ascii.h"
#include "jvmpulse/formats/otlp.h"
#include "jvmpulse/formats/record.h"
#include "jvmpulse/text.h"

#include <string.h>

/* In place. A percent sign that starts no escape stands for itself. False for an escaped NUL. */
static bool percent_decode(char *text)
{
    char *out = text;
    for (; *text; text++, out++) {
        *out = *text;
        if (*text != '%' || !jp_is_xdigit(text[1]) || !jp_is_xdigit(text[2]))
            continue;
        *out = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
        if (*out == '\0')
            return false;
        text += 2;
    }
    *out = '\0';
    return true;
}

size_t jp_otlp_read_pairs(const char *list,
                          bool (*take)(const char *key, const char *value, void *context),
                          void *context)
{
    if (!list)
        return 0;
    JP_AUTO_FREE char *copy = strdup(list);
    size_t first_bad = copy ? 0 : 1;
    char *rest = copy;
    for (size_t place = 1; rest; place++) {
        char *value = jp_trim(strsep(&rest, ","));
        if (!*value)
            continue;
        char *key = jp_trim(strsep(&value, "="));
        value = value ? jp_trim(value) : NULL;
        const bool taken = *key && value && percent_decode(key) && percent_decode(value) &&
                           take(key, value, context);
        if (!taken && !first_bad)
            first_bad = place;
    }
    return first_bad;
}

static const struct {
    const char *field;
    const char *attribute;
} common_fields[] = {
    {"service", "service.name"},     {"processUuid", "service.instance.id"},
    {"host", "host.name"},           {"pod", "k8s.pod.name"},
    {"containerId", "container.id"}, {"appId", "jvmpulse.app_id"},
    {"role", "jvmpulse.role"},       {"executor", "jvmpulse.executor"},
};

/* Jansson's setters pass over a value that is NULL. */
json_t *jp_otlp_resource(const json_t *record, const json_t *process_info, json_t *defaults,
                         json_t *overrides)
{
    json_t *resource =
        json_pack("{ss ss ss}", "telemetry.sdk.name", "jvmpulse", "telemetry.sdk.version",
                  JP_VERSION, "telemetry.sdk.language", "java");
    for (size_t i = 0; i < JP_COUNT(common_fields); i++)
        json_object_set(resource, common_fields[i].attribute,
                        json_object_get(record, common_fields[i].field));
    json_object_set(resource, "process.pid", json_object_get(process_info, "pid"));
    const char *name = jp_field_text(process_info, "jvmName");
    const char *version = jp_field_text(process_info, "jvmVersion");
    if (name && version)
        json_object_set_new(resource, "process.runtime.description",
                            json_sprintf("%s %s", name, version));
    json_object_update(resource, defaults);
    json_object_update(resource, json_object_get(record, "labels"));
    json_object_update(resource, overrides);
    return resource;
}

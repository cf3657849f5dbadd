#include "ship/pyroscope/labels.h"

#include "jvmpulse/ascii.h"
#include "support/status.h"

#include <string.h>

#define PREFIX "label_"

/* Not `task`: a series for each of Spark's tasks would use up a tenant's series in seconds. */
static const char *const sample_names[PYROSCOPE_SAMPLE_LABELS] = {
    "thread", "state", "stage", "operator", "subtask", "wait",
};

static const char *const own_names[] = {"__name__", "__delta__", "pyroscope_spy", "service_name",
                                        "process"};

static const struct {
    const char *field;
    const char *name;
} identity[] = {
    {"host", "host"},         {"appId", "app_id"}, {"role", "role"},
    {"executor", "executor"}, {"pod", "pod"},      {"containerId", "container"},
};

enum {
    MAX_NAME = 1024,
    SERVER_LABELS = 1, /* It may add __order__ before it counts. */
    /* Fixed, so that a label is on all of a process's series or on none. */
    MAX_USER_LABELS = PYROSCOPE_MAX_LABELS - SERVER_LABELS - PYROSCOPE_SAMPLE_LABELS -
                      JP_COUNT(own_names) - JP_COUNT(identity)
};

size_t pyroscope_fit(const char *text, size_t limit)
{
    const size_t size = text ? strlen(text) : 0;
    if (size <= limit)
        return size;
    const unsigned char *bytes = (const unsigned char *)text;
    while (limit > 0 && (bytes[limit] & 0xc0) == 0x80)
        limit--;
    return limit;
}

void pyroscope_sample_labels(struct jp_labels label_set, struct sample_labels *out)
{
    out->count = 0;
    for (size_t i = 0; i < PYROSCOPE_SAMPLE_LABELS; i++) {
        const char *value = jp_labels_get(label_set, sample_names[i]);
        const size_t size = pyroscope_fit(value, PYROSCOPE_MAX_VALUE);
        if (size == 0)
            continue;
        memcpy(out->values[i], value, size);
        out->values[i][size] = '\0';
        out->items[out->count++] = (struct jp_label){sample_names[i], out->values[i]};
    }
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* Returns a place in `space`, which has MAX_NAME + 1 bytes. */
static const char *make_name(const char *key, char *space)
{
    char *name = stpcpy(space, PREFIX);
    char *end = name;
    for (; *key && end < space + MAX_NAME; key++) {
        *end++ = (char)(jp_is_alnum(*key) ? *key : '_');
    }
    *end = '\0';
    const bool needs_prefix = !*name || jp_is_digit(*name) || strncmp(name, "__", 2) == 0 ||
                              is_among(name, own_names, JP_COUNT(own_names)) ||
                              is_among(name, sample_names, JP_COUNT(sample_names));
    return needs_prefix ? space : name;
}

/* Passes over a value that is missing or empty. False when memory runs out. */
static bool set_label(json_t *labels, const char *name, const json_t *value)
{
    const size_t size = pyroscope_fit(json_string_value(value), PYROSCOPE_MAX_VALUE);
    return size == 0 ||
           json_object_set_new(labels, name, json_stringn(json_string_value(value), size)) == 0;
}

static bool add_user_labels(json_t *labels, json_t *given)
{
    const char *key;
    json_t *value;
    json_object_foreach (given, key, value) {
        char space[MAX_NAME + 1];
        const char *name = make_name(key, space);
        if (json_object_size(labels) == MAX_USER_LABELS) {
            status_warn("Pyroscope gets the first %d labels only, so not label.%s or any after it",
                        MAX_USER_LABELS, key);
            break;
        }
        if (json_object_get(labels, name))
            status_warn("Pyroscope does not get label.%s, as another is named %s there", key, name);
        else if (!set_label(labels, name, value))
            return false;
    }
    return true;
}

json_t *pyroscope_series_labels(const json_t *record, const char *profile_name)
{
    /* Without __delta__, the server may take allocations for running totals. */
    json_auto_t *own = json_pack("{ss ss ss ss}", "__name__", profile_name, "__delta__", "false",
                                 "pyroscope_spy", "javaspy", "service_name", "unknown");
    /* Profiles with equal labels and times count once, so each JVM needs a label of its own. */
    bool complete = own && set_label(own, "process", json_object_get(record, "processUuid")) &&
                    set_label(own, "service_name", json_object_get(record, "service"));
    for (size_t i = 0; complete && i < JP_COUNT(identity); i++)
        complete = set_label(own, identity[i].name, json_object_get(record, identity[i].field));
    json_auto_t *users = json_object();
    complete = complete && users && add_user_labels(users, json_object_get(record, "labels")) &&
               json_object_update(own, users) == 0;
    return complete ? json_incref(own) : NULL;
}

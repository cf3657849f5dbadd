#include "rollup/events.h"

#include <errno.h>
#include <inttypes.h>

#define MAX_PAUSES 10
#define MAX_DEADLOCKS 100

static bool is_pause(const char *type)
{
    return strcmp(type, PAUSE_TYPE) == 0;
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = jp_field_text(object, key);
    return text ? text : "";
}

bool event_outranks(const char *type, const json_t *one, const json_t *other)
{
    const char *const ranks[] = {is_pause(type) ? "durationNanos" : "epochMillis", "seq"};
    for (size_t i = 0; i < JP_COUNT(ranks); i++) {
        if (jp_field_integer(one, ranks[i]) != jp_field_integer(other, ranks[i]))
            return jp_field_integer(one, ranks[i]) > jp_field_integer(other, ranks[i]);
    }
    return strcmp(text_of(one, "processUuid"), text_of(other, "processUuid")) < 0;
}

void event_put_key(const char *type, const json_t *event, struct jp_buffer *key)
{
    const json_t *first = json_array_get(json_object_get(event, "threads"), 0);
    jp_buffer_printf(key, "%" PRId64 " %s %s",
                     jp_field_integer(event, is_pause(type) ? "seq" : "sinceMillis"),
                     text_of(event, "processUuid"), text_of(first, "thread"));
}

int events_keep(json_t *kept, const char *type, const struct jp_buffer *key, json_t *event)
{
    if (key->failed || !event)
        return -ENOMEM;
    const json_t *held = json_object_get(kept, key->data);
    if (held && !event_outranks(type, event, held))
        return 0;
    return json_object_set_nocheck(kept, key->data, event) == 0 ? 0 : -ENOMEM;
}

int events_roll_up(json_t *kept, const char *type, json_t *event)
{
    JP_AUTO_BUFFER struct jp_buffer own_key = {0};
    event_put_key(type, event, &own_key);
    const int result = events_keep(kept, type, &own_key, event);
    if (json_object_size(kept) <= (is_pause(type) ? MAX_PAUSES : MAX_DEADLOCKS))
        return result;
    const char *last = NULL;
    const char *key;
    json_t *each;
    json_object_foreach (kept, key, each) {
        if (!last || event_outranks(type, json_object_get(kept, last), each))
            last = key;
    }
    json_object_del(kept, last);
    return result;
}

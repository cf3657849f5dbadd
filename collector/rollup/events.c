#include "rollup/events.h"

#include "select/rollup_store.h"

#include <errno.h>
#include <inttypes.h>

#define MAX_PAUSES 10
#define MAX_OTHERS 100
#define HEAP_AFTER "heapAfterBytes"

static bool is_pause(const char *type)
{
    return strcmp(type, PAUSE_TYPE) == 0;
}

static bool is_error(const char *type)
{
    return strcmp(type, OUT_OF_MEMORY_TYPE) == 0;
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

static void put_error_key(const json_t *error, struct jp_buffer *key)
{
    static const char *const fields[] = {"processUuid", "message", "stack"};
    for (size_t i = 0; i < JP_COUNT(fields); i++) {
        const json_t *value = json_object_get(error, fields[i]);
        JP_AUTO_FREE char *text = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT) : NULL;
        key->failed |= value && !text;
        jp_buffer_printf(key, "%s,", text ? text : "");
    }
}

void event_put_key(const char *type, const json_t *event, struct jp_buffer *key)
{
    if (is_error(type)) {
        put_error_key(event, key);
        return;
    }
    const json_t *first = json_array_get(json_object_get(event, "threads"), 0);
    jp_buffer_printf(key, "%" PRId64 " %s %s",
                     jp_field_integer(event, is_pause(type) ? "seq" : "sinceMillis"),
                     text_of(event, "processUuid"), text_of(first, "thread"));
}

/* A record stands for one error at least. */
static int64_t error_count(const json_t *error)
{
    return JP_MAX(jp_field_integer(error, "count"), 1);
}

static int64_t error_start(const json_t *error)
{
    const bool has_start = json_object_get(error, "startMillis");
    return jp_field_integer(error, has_start ? "startMillis" : "epochMillis");
}

/* A copy of the later record that covers both. NULL when memory runs out. */
static json_t *merge_errors(json_t *one, json_t *other)
{
    json_auto_t *both = json_copy(event_outranks(OUT_OF_MEMORY_TYPE, one, other) ? one : other);
    const int64_t count =
        error_count(one) + JP_MIN(error_count(other), INT64_MAX - error_count(one));
    const int64_t start = JP_MIN(error_start(one), error_start(other));
    const bool is_made = json_object_set_new(both, "count", json_integer(count)) == 0 &&
                         json_object_set_new(both, "startMillis", json_integer(start)) == 0;
    return is_made ? json_incref(both) : NULL;
}

int events_keep(json_t *kept, const char *type, const struct jp_buffer *key, json_t *event)
{
    if (key->failed || !event)
        return -ENOMEM;
    json_t *held = json_object_get(kept, key->data);
    if (held && is_error(type))
        return json_object_set_new_nocheck(kept, key->data, merge_errors(held, event)) == 0
                   ? 0
                   : -ENOMEM;
    if (held && !event_outranks(type, event, held))
        return 0;
    return json_object_set_nocheck(kept, key->data, event) == 0 ? 0 : -ENOMEM;
}

int64_t pause_peak_heap(const json_t *pause)
{
    const json_t *largest = json_object_get(json_object_get(pause, ROLLUP_FIELD), "max");
    const int64_t own = JP_MAX(jp_field_integer(pause, HEAP_AFTER), 0);
    return JP_MAX(own, jp_field_integer(largest, HEAP_AFTER));
}

static int hand_on_heap(const json_t *from, json_t *to)
{
    const json_int_t peak = pause_peak_heap(from);
    if (peak <= pause_peak_heap(to))
        return 0;
    json_t *statistics = json_pack("{s{sI}}", "max", HEAP_AFTER, peak);
    return json_object_set_new(to, ROLLUP_FIELD, statistics) == 0 ? 0 : -ENOMEM;
}

int events_roll_up(json_t *kept, const char *type, json_t *event)
{
    JP_AUTO_BUFFER struct jp_buffer own_key = {0};
    event_put_key(type, event, &own_key);
    int result = events_keep(kept, type, &own_key, event);
    if (json_object_size(kept) <= (is_pause(type) ? MAX_PAUSES : MAX_OTHERS))
        return result;
    json_t *first = NULL;
    const char *last = NULL;
    const char *key;
    json_t *each;
    json_object_foreach (kept, key, each) {
        if (!last || event_outranks(type, json_object_get(kept, last), each))
            last = key;
        if (!first || event_outranks(type, each, first))
            first = each;
    }
    if (result == 0 && is_pause(type))
        result = hand_on_heap(json_object_get(kept, last), first);
    json_object_del(kept, last);
    return result;
}

#include "profilers/pauses/history.h"

#include "jvmpulse/clock.h"

#include <string.h>

#define HISTORY_SIZE 1024
#define KEPT_NS (600 * JP_NANOS_PER_SECOND)
/* The latest pauses give way to none, so that a brief one is still there when its window ends. */
#define LATEST 256

static struct pause history[HISTORY_SIZE];
static size_t history_count;

static size_t find_shortest(const struct pause *list, size_t count)
{
    size_t shortest = 0;
    for (size_t i = 1; i < count; i++)
        if (list[i].duration_ns < list[shortest].duration_ns)
            shortest = i;
    return shortest;
}

static void remove_at(size_t index, size_t *count, struct pause *list)
{
    memmove(&list[index], &list[index + 1], (--*count - index) * sizeof(*list));
}

void pauses_keep_longest(const struct pause *pause, size_t capacity, size_t *count,
                         struct pause *list)
{
    if (*count == capacity) {
        const size_t shortest = find_shortest(list, *count);
        if (capacity == 0 || list[shortest].duration_ns >= pause->duration_ns)
            return;
        remove_at(shortest, count, list);
    }
    list[(*count)++] = *pause;
}

void pause_history_add(const struct pause *pause)
{
    if (history_count > 0 && pause->start_ns - history[0].start_ns > KEPT_NS)
        remove_at(0, &history_count, history);
    else if (history_count == HISTORY_SIZE)
        remove_at(find_shortest(history, HISTORY_SIZE - LATEST), &history_count, history);
    history[history_count++] = *pause;
}

size_t pauses_overlapping(int64_t from_ns, int64_t to_ns, size_t capacity, struct pause *out)
{
    size_t count = 0;
    for (const struct pause *pause = history; pause < history + history_count; pause++)
        if (pause->start_ns < to_ns && pause->start_ns + pause->duration_ns > from_ns)
            pauses_keep_longest(pause, capacity, &count, out);
    return count;
}

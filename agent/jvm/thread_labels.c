#include "jvm/thread_labels.h"

#include "jvm/name_ids.h"
#include "jvm/task_names.h"
#include "jvmpulse/ascii.h"
#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

#define SEPARATORS "-_#.: /"

/* A longer operator keeps its start and end, around a hash of the whole. */
#define OPERATOR_MAX 192
#define OPERATOR_HEAD 120
#define OPERATOR_TAIL 56

/* Threads whose names end in that of the Flink task which they serve. */
static const struct companion {
    const char *prefix;
    const char *thread;
    bool does_its_work;
} companions[] = {
    {"Legacy Source Thread - ", "Legacy Source Thread", true},
    {"Source Data Fetcher for ", "Source Data Fetcher", true},
    {"Kafka Fetcher for ", "Source Data Fetcher", true},
    {"OutputFlusher for ", "OutputFlusher", false},
    {"Time Trigger for ", "Time Trigger", false},
    {"System Time Trigger for ", "System Time Trigger", false},
    {"Kafka Partition Discovery for ", "Kafka Partition Discovery", false},
    {"Channel state writer ", "Channel state writer", false},
    {"Async calls on ", "Async calls", false},
    {"", "Flink task", true},
};

/* Offsets into `<prefix><operator> (<subtask from 1>/<parallelism>)#<attempt>`. */
struct flink_name {
    size_t start;
    size_t end;
    unsigned long subtask;
};

static const struct companion *companion_of(const char *name)
{
    const struct companion *companion = companions;
    while (strncmp(name, companion->prefix, strlen(companion->prefix)) != 0)
        companion++;
    return companion;
}

/* Moves `end` back over a number of up to six digits, and the mark before it. */
static bool back_over_number(const char *name, size_t *end, const char *mark, unsigned long *number)
{
    size_t start = *end;
    while (start > 0 && *end - start < 6 && jp_is_digit(name[start - 1]))
        start--;
    const size_t size = strlen(mark);
    if (start == *end || start < size || memcmp(name + start - size, mark, size) != 0)
        return false;
    *number = strtoul(name + start, NULL, 10);
    *end = start - size;
    return true;
}

/* From the right, because an operator's name can hold anything. */
static bool parse_flink(const char *name, struct flink_name *out)
{
    unsigned long attempt;
    unsigned long parallelism;
    out->start = strlen(companion_of(name)->prefix);
    out->end = strlen(name);
    return back_over_number(name, &out->end, ")#", &attempt) &&
           back_over_number(name, &out->end, "/", &parallelism) &&
           back_over_number(name, &out->end, " (", &out->subtask) && out->end > out->start &&
           out->subtask >= 1 && out->subtask <= parallelism;
}

/* In modified UTF-8, a character above U+FFFF goes on with a second surrogate. */
static bool continues_character(const char *at)
{
    const unsigned char *bytes = (const unsigned char *)at;
    return (bytes[0] & 0xc0) == 0x80 || (bytes[0] == 0xed && bytes[1] >= 0xb0);
}

/* The cut depends on the operator alone, so that a task and its source thread agree on it. */
void thread_name_fit(const char *name, char fitted[THREAD_NAME_SIZE])
{
    struct flink_name flink;
    if (!parse_flink(name, &flink) || flink.end - flink.start <= OPERATOR_MAX) {
        size_t length = strnlen(name, THREAD_NAME_SIZE - 1);
        while (length > 0 && continues_character(name + length))
            length--;
        snprintf(fitted, THREAD_NAME_SIZE, "%.*s", (int)length, name);
        return;
    }
    uint32_t hash = 2166136261U;
    for (size_t i = flink.start; i < flink.end; i++)
        hash = (hash ^ (unsigned char)name[i]) * 16777619U;
    size_t head = flink.start + OPERATOR_HEAD;
    size_t tail = flink.end - OPERATOR_TAIL;
    while (head > flink.start && continues_character(name + head))
        head--;
    while (continues_character(name + tail))
        tail++;
    snprintf(fitted, THREAD_NAME_SIZE, "%.*s...%08x...%s", (int)head, name, hash, name + tail);
}

/*
 * A counter is a number that ends a word: `pool-1-thread-3`, `GC Thread#0`, `qtp1234-56`. Digits
 * within a word stay (`Log4j`), as does a single one after a letter in mid-name (`C2 Compiler`).
 */
static size_t counter_length(const char *name, const char *at)
{
    const size_t digits = strspn(at, "0123456789");
    if (digits == 0 || jp_is_alpha(at[digits]))
        return 0;
    const int joined = at > name && jp_is_alpha(at[-1]);
    return joined && digits == 1 && at[1] ? 0 : digits;
}

/*
 * Makes a counter of each, which then goes with its separator as any other does. One that runs on
 * into a word goes at once. Tells whether there was any.
 */
static bool turn_ids_into_counters(char *name)
{
    bool found = false;
    for (char *at = name; *at;) {
        const size_t length = name_id_length(name, at);
        if (!length) {
            at++;
            continue;
        }
        const size_t digits = jp_is_alpha(at[length]) ? 0 : 2;
        memmove(at + digits, at + length, strlen(at + length) + 1);
        memset(at, '0', digits);
        at += digits;
        found = true;
    }
    return found;
}

/* False if the name is all counters. It then stays whole. */
static bool drop_counters(char *name)
{
    char *out = name;
    const char *in = name;
    while (*in) {
        const size_t counter = counter_length(name, in);
        if (counter == 0) {
            const size_t digits = strspn(in, "0123456789");
            const size_t kept = digits ? digits : 1;
            memmove(out, in, kept);
            out += kept;
            in += kept;
            continue;
        }
        in += counter;
        if (out > name && strchr(SEPARATORS, out[-1]))
            out--;
        else if (out == name)
            in += strspn(in, SEPARATORS);
    }
    if (out > name)
        *out = '\0';
    return out > name;
}

size_t thread_labels(char *name, struct jp_label labels[THREAD_LABELS_MAX])
{
    const struct companion *companion = companion_of(name);
    labels[0] = (struct jp_label){"thread", companion->thread};
    struct flink_name flink;
    if (parse_flink(name, &flink)) {
        if (!companion->does_its_work)
            return 1;
        char *subtask = name + flink.end + 1;
        snprintf(subtask, strlen(subtask), "%lu", flink.subtask - 1);
        name[flink.end] = '\0';
        labels[1] = (struct jp_label){"operator", name + flink.start};
        labels[2] = (struct jp_label){"subtask", subtask};
        return 3;
    }
    if (strstr(name, SPARK_POOL_NAME) == name ||
        strstr(name, "Executor task idle worker") == name) {
        labels[0].value = SPARK_POOL_NAME;
    } else if (!*companion->prefix) {
        const bool had_ids = turn_ids_into_counters(name);
        labels[0].value = drop_counters(name) || !had_ids ? name : "[id]";
    }
    return 1;
}

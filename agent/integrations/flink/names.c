#include "integrations/flink/names.h"

#include "jvm/jvm.h"
#include "jvmpulse/ascii.h"
#include "jvmpulse/util.h"

#include <stdio.h>
#include <string.h>

/* A longer operator or job keeps its start and end, around a hash of the whole. */
#define OPERATOR_MAX 192
#define OPERATOR_HEAD 120
#define OPERATOR_TAIL 56
#define JOB_HEAD 50
#define JOB_TAIL 32

static const struct label_key operator_label = {.name = "operator"};
static const struct label_key subtask_label = {.name = "subtask"};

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

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const struct companion *companion_of(const char *name)
{
    const struct companion *companion = companions;
    while (!starts_with(name, companion->prefix))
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

/* Copies the name, with a hash of the part from `start` to `end` in place of that part's middle. */
static void abridge(const char *name, size_t start, size_t end, size_t head_size, size_t tail_size,
                    char *out, size_t size)
{
    uint32_t hash = 2166136261U;
    for (size_t i = start; i < end; i++)
        hash = (hash ^ (unsigned char)name[i]) * 16777619U;
    size_t head = start + head_size;
    size_t tail = end - tail_size;
    while (head > start && jvm_continues_character(name + head))
        head--;
    while (jvm_continues_character(name + tail))
        tail++;
    snprintf(out, size, "%.*s...%08x...%s", (int)head, name, hash, name + tail);
}

/* The cut depends on the operator alone, so that a task and its source thread agree on it. */
bool flink_fit_name(const char *name, char fitted[THREAD_NAME_SIZE])
{
    struct flink_name flink;
    if (!parse_flink(name, &flink) || flink.end - flink.start <= OPERATOR_MAX)
        return false;
    abridge(name, flink.start, flink.end, OPERATOR_HEAD, OPERATOR_TAIL, fitted, THREAD_NAME_SIZE);
    return true;
}

bool flink_label_name(const char *name, struct label_set *labels)
{
    const struct companion *companion = companion_of(name);
    struct flink_name flink;
    const bool names_subtask = parse_flink(name, &flink);
    if (!names_subtask && !*companion->prefix)
        return false;
    label_set_add(labels, &thread_label, companion->thread);
    if (names_subtask && companion->does_its_work) {
        char value[THREAD_NAME_SIZE];
        snprintf(value, sizeof value, "%.*s", (int)(flink.end - flink.start), name + flink.start);
        label_set_add(labels, &operator_label, value);
        snprintf(value, sizeof value, "%lu", flink.subtask - 1);
        label_set_add(labels, &subtask_label, value);
    }
    return true;
}

bool flink_operator_of(const char *name, char operator_name[THREAD_NAME_SIZE])
{
    struct flink_name flink;
    if (!parse_flink(name, &flink))
        return false;
    snprintf(operator_name, THREAD_NAME_SIZE, "%.*s", (int)(flink.end - flink.start),
             name + flink.start);
    return true;
}

const char *flink_served_task(const char *name)
{
    /* Each task has pools of its own for checkpoints and for recovery. */
    if (starts_with(name, "AsyncOperations-thread-") ||
        starts_with(name, "channel-state-unspilling-thread-"))
        return "";
    const char *prefix = companion_of(name)->prefix;
    struct flink_name flink;
    if (!*prefix)
        return NULL;
    return parse_flink(name, &flink) ? name + flink.start : "";
}

/* What the statements that can start a job begin with. */
static const char *const sql_keywords[] = {"SELECT",  "WITH",  "VALUES", "TABLE",   "INSERT",
                                           "EXECUTE", "BEGIN", "CREATE", "REPLACE", "UPDATE",
                                           "DELETE",  "CALL",  "ANALYZE"};

/* A name of plain words, such as "Select offers", holds no literal. */
static bool is_plain_words(const char *name)
{
    while (jp_is_alpha(*name) || *name == ' ' || *name == '-' || *name == '_')
        name++;
    return !*name;
}

/* The word to show for a name that is a SQL statement; otherwise NULL. */
static const char *statement_keyword(const char *name)
{
    if (is_plain_words(name))
        return NULL;
    name += strspn(name, "( \t\r\n");
    if (starts_with(name, "--") || starts_with(name, "/*"))
        return "SQL";
    for (size_t i = 0; i < JP_COUNT(sql_keywords); i++) {
        if (jp_starts_with_ignoring_case(name, sql_keywords[i]) &&
            strspn(name + strlen(sql_keywords[i]), " \t\r\n(*'`/") > 0)
            return sql_keywords[i];
    }
    return NULL;
}

void flink_job_label(const char *name, const char *job_id, char label[FLINK_JOB_SIZE])
{
    const char *keyword = *name ? statement_keyword(name) : "job";
    if (keyword)
        snprintf(label, FLINK_JOB_SIZE, "%s [%.8s]", keyword, job_id);
    else if (strlen(name) < FLINK_JOB_SIZE)
        snprintf(label, FLINK_JOB_SIZE, "%s", name);
    else
        abridge(name, 0, strlen(name), JOB_HEAD, JOB_TAIL, label, FLINK_JOB_SIZE);
}

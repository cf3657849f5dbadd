#include "select/process_row.h"

#include "jvmpulse/text.h"
#include "select/process.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* A process that has not said goodbye is live until it misses this many reports. */
#define MISSED_INTERVALS 3
#define DEFAULT_INTERVAL_MILLIS 10000
#define DELIVERY_SLACK_MILLIS 5000
/*
 * Under pressure it reports twice a second, so these are enough. They leave time for a brief
 * outage, and for the long collections of a heap that is nearly full.
 */
#define CONTAINER_PRESSURE_SILENCE_MILLIS 10000
#define HEAP_PRESSURE_SILENCE_MILLIS 20000
/* See last_sign_of_life(). */
#define COMMON_SKEW_MILLIS 120000
#define SHORTEST_PACE_MILLIS 5000

/* What a row keeps of `exit`: the innermost frames, and the start of each text. */
#define EXIT_FRAMES 16
#define EXIT_TEXT_BYTES 512

/* A stored value follows a byte that says which it is: a text's number, or one of these. */
#define TAG_LABELS 63
#define TAG_NUMBERS 64

const char *const process_status_names[PROCESS_STATUSES] = {"live", "vanished", "stopped",
                                                            "exited"};

const char *const process_cause_names[PROCESS_CAUSES + 1] = {
    "unknown", "exited", "sigterm", "out_of_memory", "crash", "memory_limit"};

static const struct {
    const char *field;
    int part;
} texts[PROCESS_TEXTS] = {
    [PROCESS_UUID] = {"processUuid", PROCESS_UUID},
    [PROCESS_SERVICE] = {"service", PROCESS_SERVICE},
    [PROCESS_HOST] = {"host", PROCESS_HOST},
    [PROCESS_APP_ID] = {"appId", PROCESS_APP_ID},
    [PROCESS_ROLE] = {"role", PROCESS_ROLE},
    [PROCESS_EXECUTOR] = {"executor", PROCESS_EXECUTOR},
    [PROCESS_POD] = {"pod", PROCESS_POD},
    [PROCESS_CONTAINER] = {"containerId", PROCESS_CONTAINER},
    [PROCESS_AGENT] = {AGENT_VERSION, PROCESS_PART_INFO},
    [PROCESS_CONTROL] = {"control", PROCESS_PART_STATUS},
    [PROCESS_PROBLEMS] = {"agentStatus", PROCESS_PART_STATUS},
    [PROCESS_EXIT] = {STATUS_EXIT, PROCESS_PART_STATUS},
};

/* Those without a field are worked out. */
static const struct {
    const char *field;
    int part;
} numbers[PROCESS_NUMBERS] = {
    [PROCESS_PID] = {NULL, PROCESS_PART_INFO},
    [PROCESS_START_MILLIS] = {NULL, PROCESS_PART_INFO},
    [PROCESS_STATUS_MILLIS] = {"epochMillis", PROCESS_PART_STATUS},
    [PROCESS_INTERVAL_MILLIS] = {"intervalMillis", PROCESS_PART_STATUS},
    [PROCESS_IS_FINAL] = {NULL, PROCESS_PART_STATUS},
    [PROCESS_IS_STOPPED] = {NULL, PROCESS_PART_STATUS},
    [PROCESS_PROBLEM_COUNT] = {NULL, PROCESS_PART_STATUS},
    [PROCESS_AGENT_CPU_NANOS] = {"agentCpuNanos", PROCESS_PART_STATUS},
    [PROCESS_AGENT_BYTES] = {"agentMemoryBytes", PROCESS_PART_STATUS},
    [PROCESS_USAGE_MILLIS] = {"epochMillis", PROCESS_PART_USAGE},
    [PROCESS_CORES] = {"processCpuCores", PROCESS_PART_USAGE},
    [PROCESS_HEAP_BYTES] = {"heapMemoryTotalUsed", PROCESS_PART_USAGE},
    [PROCESS_HEAP_MAX_BYTES] = {"heapMemoryMax", PROCESS_PART_USAGE},
    [PROCESS_RSS_BYTES] = {"vmRSS", PROCESS_PART_USAGE},
    [PROCESS_MEMORY_LIMIT_BYTES] = {NULL, PROCESS_PART_USAGE},
    [PROCESS_PAUSE_MILLIS] = {NULL, PROCESS_PART_USAGE},
    [PROCESS_CAUSE] = {NULL, PROCESS_PART_STATUS},
    [PROCESS_IS_DYING] = {NULL, PROCESS_PART_STATUS},
    [PROCESS_PRESSURE] = {NULL, PROCESS_PART_USAGE},
    [PROCESS_PRESSURE_BYTES] = {NULL, PROCESS_PART_USAGE},
    [PROCESS_PRESSURE_LIMIT_BYTES] = {NULL, PROCESS_PART_USAGE},
    [PROCESS_PRESSURE_GROWTH] = {NULL, PROCESS_PART_USAGE},
};

const char *process_text_field(enum process_text text)
{
    return texts[text].field;
}

void process_row_init(struct process_row *row)
{
    *row = (struct process_row){0};
    for (size_t i = 0; i < PROCESS_NUMBERS; i++)
        row->numbers[i] = NAN;
}

/* No true figure is larger, and these can be added up and made integers. */
static double number_in(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const double number = json_number_value(value);
    return json_is_number(value) && fabs(number) <= 0x1p62 ? number : NAN;
}

/* ZGC and Shenandoah report each collection twice: as its pauses, and whole, as one of "Cycles". */
static double sum_pauses(const json_t *collectors)
{
    double sum = json_is_array(collectors) ? 0 : NAN;
    for (size_t i = 0; i < json_array_size(collectors); i++) {
        const json_t *collector = json_array_get(collectors, i);
        const char *name = jp_field_text(collector, "name");
        const char *last_word = name ? strrchr(name, ' ') : NULL;
        const double millis = number_in(collector, "collectionTime");
        if (name && millis > 0 && (!last_word || strcmp(last_word, " Cycles") != 0))
            sum += millis;
    }
    return sum;
}

static bool has_text(const json_t *object, const char *key, const char *text)
{
    const char *own = jp_field_text(object, key);
    return own && strcmp(own, text) == 0;
}

static void read_exit(const json_t *exit, struct process_row *row)
{
    if (!jp_field_text(exit, "cause"))
        return;
    row->numbers[PROCESS_CAUSE] = CAUSE_UNKNOWN;
    for (int cause = 0; cause < CAUSE_MEMORY_LIMIT; cause++) {
        if (has_text(exit, "cause", process_cause_names[cause]))
            row->numbers[PROCESS_CAUSE] = cause;
    }
    if (!json_is_true(json_object_get(exit, "pending")))
        row->numbers[PROCESS_IS_DYING] = 1;
}

static void read_pressure(const json_t *pressure, struct process_row *row)
{
    const bool is_heap = has_text(pressure, "memory", "heap");
    if (!is_heap && !has_text(pressure, "memory", "container"))
        return;
    row->numbers[PROCESS_PRESSURE] = is_heap ? PRESSURE_HEAP : PRESSURE_CONTAINER;
    row->numbers[PROCESS_PRESSURE_BYTES] = number_in(pressure, "usedBytes");
    row->numbers[PROCESS_PRESSURE_LIMIT_BYTES] = number_in(pressure, "limitBytes");
    row->numbers[PROCESS_PRESSURE_GROWTH] = number_in(pressure, "growthBytesPerSecond");
}

void process_row_read_numbers(const json_t *summary, struct process_row *row)
{
    const json_t *status = json_object_get(summary, SUMMARY_STATUS);
    const json_t *usage = json_object_get(summary, SUMMARY_USAGE);
    process_row_init(row);
    for (size_t i = 0; i < PROCESS_NUMBERS; i++) {
        if (numbers[i].field)
            row->numbers[i] = number_in(numbers[i].part == PROCESS_PART_STATUS ? status : usage,
                                        numbers[i].field);
    }
    if (json_is_integer(json_object_get(summary, "pid")))
        row->numbers[PROCESS_PID] = number_in(summary, "pid");
    const json_t *start = json_object_get(json_object_get(summary, SUMMARY_INFO), PROCESS_START);
    if (process_is_time(start))
        row->numbers[PROCESS_START_MILLIS] = json_number_value(start);
    if (json_is_true(json_object_get(status, "final")))
        row->numbers[PROCESS_IS_FINAL] = 1;
    if (json_is_true(json_object_get(status, "stopped")))
        row->numbers[PROCESS_IS_STOPPED] = 1;
    read_exit(json_object_get(status, STATUS_EXIT), row);
    read_pressure(json_object_get(usage, "pressure"), row);
    row->numbers[PROCESS_MEMORY_LIMIT_BYTES] =
        number_in(json_object_get(usage, "container"), "memoryLimitBytes");
    row->numbers[PROCESS_PAUSE_MILLIS] = sum_pauses(json_object_get(usage, "gc"));
    row->first_millis = jp_field_integer(summary, "firstMillis");
    row->last_millis = jp_field_integer(summary, "lastMillis");
    row->first_arrival_millis = jp_field_integer(summary, SUMMARY_FIRST_ARRIVAL);
    row->last_arrival_millis = jp_field_integer(summary, SUMMARY_LAST_ARRIVAL);
}

static bool is_warned_of(const json_t *warnings, const char *pattern)
{
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        if (strstr(json_string_value(json_array_get(warnings, i)), pattern))
            return true;
    }
    return false;
}

/* As many as the page lists. The fields have their right types. */
static size_t count_problems(const json_t *status)
{
    const json_t *warnings = json_object_get(status, "warnings");
    size_t count = json_array_size(warnings) + json_object_size(json_object_get(status, "off")) +
                   json_object_size(json_object_get(status, "thinned"));
    count += json_object_get(status, DEADLOCKED_THREADS) != NULL;
    count += json_object_get(status, OUT_OF_MEMORY_ERRORS) != NULL;
    const char *what;
    json_t *value;
    json_object_foreach (json_object_get(status, "dropped"), what, value)
        count += json_number_value(value) > 0;
    /* An agent has far fewer warnings, and the search must not take quadratic time. */
    const bool is_searched = json_array_size(warnings) <= 256;
    size_t i;
    json_array_foreach (json_object_get(status, "patterns"), i, value) {
        count += json_number_value(json_object_get(value, "matched")) == 0 &&
                 !(is_searched && is_warned_of(warnings, jp_field_text(value, "pattern")));
    }
    return count;
}

/* Appends their JSON, and returns their number. */
static size_t put_problems(const json_t *status, struct jp_buffer *out)
{
    static const char *const fields[] = {"warnings", "off", "dropped", "thinned", "patterns"};
    json_auto_t *problems = json_object();
    for (size_t i = 0; i < JP_COUNT(fields); i++) {
        const json_t *value = json_object_get(status, fields[i]);
        if (json_array_size(value) + json_object_size(value) > 0)
            out->failed |= json_object_set_new(problems, fields[i], json_deep_copy(value)) != 0;
    }
    if (jp_field_integer(status, DEADLOCKED_THREADS) > 0)
        out->failed |= json_object_set(problems, DEADLOCKED_THREADS,
                                       json_object_get(status, DEADLOCKED_THREADS)) != 0;
    /* If it died of one, its exit says so. */
    if (jp_field_integer(status, OUT_OF_MEMORY_ERRORS) > 0 &&
        !has_text(json_object_get(status, STATUS_EXIT), "cause",
                  process_cause_names[CAUSE_OUT_OF_MEMORY]))
        out->failed |= json_object_set(problems, OUT_OF_MEMORY_ERRORS,
                                       json_object_get(status, OUT_OF_MEMORY_ERRORS)) != 0;
    process_record_clean(SUMMARY_STATUS, problems);
    const size_t count = count_problems(problems);
    JP_AUTO_FREE char *text = count > 0 ? json_dumps(problems, JSON_COMPACT) : NULL;
    out->failed |= count > 0 && !text;
    if (text)
        jp_buffer_puts(out, text);
    return count;
}

static bool shorten(json_t *value)
{
    const char *text = json_string_value(value);
    return json_string_length(value) <= EXIT_TEXT_BYTES ||
           json_string_setn(value, text, jp_utf8_prefix(text, EXIT_TEXT_BYTES)) == 0;
}

/* Appends its JSON, if the status has one. */
static void put_exit(const json_t *status, struct jp_buffer *out)
{
    json_auto_t *exit = NULL;
    out->failed |= process_exit_reported(status, &exit) != 0;
    if (!exit)
        return;
    json_t *stack = json_object_get(exit, "stack");
    while (json_array_size(stack) > EXIT_FRAMES)
        json_array_remove(stack, json_array_size(stack) - 1);
    for (size_t i = 0; i < json_array_size(stack); i++)
        out->failed |= !shorten(json_array_get(stack, i));
    const char *key;
    json_t *value;
    json_object_foreach (exit, key, value)
        out->failed |= !shorten(value);
    JP_AUTO_FREE char *text = json_dumps(exit, JSON_COMPACT);
    out->failed |= !text;
    if (text)
        jp_buffer_puts(out, text);
}

int process_row_of(const json_t *summary, struct jp_buffer *scratch, struct process_row *row)
{
    process_row_read_numbers(summary, row);
    for (size_t i = 0; i <= PROCESS_CONTAINER; i++)
        row->texts[i] = jp_field_text(summary, texts[i].field);
    row->texts[PROCESS_AGENT] = process_agent_version(summary);

    scratch->size = 0;
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(summary, "labels"), key, value) {
        jp_buffer_append(scratch, key, strlen(key) + 1);
        jp_buffer_append(scratch, json_string_value(value), strlen(json_string_value(value)) + 1);
    }
    const size_t label_bytes = scratch->size;
    const json_t *status = json_object_get(summary, SUMMARY_STATUS);
    const size_t problems = status ? put_problems(status, scratch) : 0;
    jp_buffer_append(scratch, "", 1);
    const size_t exit_start = scratch->size;
    put_exit(status, scratch);
    if (scratch->failed)
        return -ENOMEM;
    if (scratch->size > exit_start)
        row->texts[PROCESS_EXIT] = scratch->data + exit_start;
    if (json_object_get(summary, "labels"))
        row->labels = (struct jp_labels){label_bytes > 0 ? scratch->data : "", label_bytes};
    if (problems > 0) {
        row->texts[PROCESS_PROBLEMS] = scratch->data + label_bytes;
        row->numbers[PROCESS_PROBLEM_COUNT] = (double)problems;
    }
    const char *control = jp_field_text(json_object_get(status, "settings"), "control");
    row->texts[PROCESS_CONTROL] = status && !control ? "" : control;
    return 0;
}

struct process_row *process_row_copy(const struct process_row *row, size_t *size)
{
    *size = sizeof(*row) + row->labels.size;
    for (size_t i = 0; i < PROCESS_TEXTS; i++)
        *size += row->texts[i] ? strlen(row->texts[i]) + 1 : 0;
    struct process_row *copy = malloc(*size);
    if (!copy)
        return NULL;
    *copy = *row;
    char *at = (char *)(copy + 1);
    for (size_t i = 0; i < PROCESS_TEXTS; i++) {
        if (row->texts[i]) {
            copy->texts[i] = at;
            at = stpcpy(at, row->texts[i]) + 1;
        }
    }
    if (row->labels.pairs)
        copy->labels.pairs = memcpy(at, row->labels.pairs, row->labels.size);
    return copy;
}

static void put_tagged(struct jp_buffer *out, size_t tag, const void *bytes, size_t size)
{
    jp_buffer_append(out, &(uint8_t){(uint8_t)tag}, 1);
    jp_buffer_append(out, bytes, size);
}

/* A text ends with a NUL, a number is a double, and labels follow their size in four bytes. */
void process_row_encode(const struct process_row *row, int part, struct jp_buffer *out)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stores are little-endian");
    for (size_t i = 0; i < PROCESS_TEXTS; i++) {
        if (texts[i].part == part && row->texts[i])
            put_tagged(out, i, row->texts[i], strlen(row->texts[i]) + 1);
    }
    for (size_t i = 0; i < PROCESS_NUMBERS; i++) {
        if (numbers[i].part == part && !isnan(row->numbers[i]))
            put_tagged(out, TAG_NUMBERS + i, &row->numbers[i], sizeof(double));
    }
    if (part == PROCESS_PART_LABELS && row->labels.pairs) {
        put_tagged(out, TAG_LABELS, &(uint32_t){(uint32_t)row->labels.size}, sizeof(uint32_t));
        jp_buffer_append(out, row->labels.pairs, row->labels.size);
    }
}

/* Each returns how many of the bytes it took, or 0 if they are damaged. */
static size_t decode_labels(struct process_row *row, const char *at, size_t left)
{
    uint32_t size;
    if (left < sizeof(size))
        return 0;
    memcpy(&size, at, sizeof(size));
    if (size > left - sizeof(size))
        return 0;
    row->labels = (struct jp_labels){at + sizeof(size), size};
    size_t ends = 0;
    for (size_t i = 0; i < size; i++)
        ends += row->labels.pairs[i] == '\0';
    return ends % 2 == 0 && (size == 0 || !row->labels.pairs[size - 1]) ? sizeof(size) + size : 0;
}

static size_t decode_value(struct process_row *row, size_t tag, const char *at, size_t left)
{
    if (tag == TAG_LABELS)
        return decode_labels(row, at, left);
    if (tag < PROCESS_TEXTS) {
        const size_t length = strnlen(at, left);
        row->texts[tag] = at;
        return length < left ? length + 1 : 0;
    }
    if (tag < TAG_NUMBERS || tag >= TAG_NUMBERS + PROCESS_NUMBERS || left < sizeof(double))
        return 0;
    memcpy(&row->numbers[tag - TAG_NUMBERS], at, sizeof(double));
    return sizeof(double);
}

bool process_row_decode(struct process_row *row, const void *parts, size_t size)
{
    const char *bytes = parts;
    for (size_t at = 0, taken; at < size; at += 1 + taken) {
        taken = decode_value(row, (uint8_t)bytes[at], bytes + at + 1, size - at - 1);
        if (taken == 0)
            return false;
    }
    return true;
}

/*
 * When the process was last known to run, by the collector's clock.
 *
 * A host's clock may be wrong, so this is when its records last arrived. But an import or a drained
 * spool also makes records arrive, of a process that may be long gone. So records that look older
 * than a common error of clocks count by their own time, unless they have kept pace with the
 * collector's clock: a running process takes about a minute to send a minute's records.
 */
static int64_t last_sign_of_life(const struct process_row *row)
{
    const int64_t sending = row->last_arrival_millis - row->first_arrival_millis;
    const int64_t covered = row->last_millis - row->first_millis;
    const bool keeps_pace =
        sending >= SHORTEST_PACE_MILLIS && covered <= 2 * sending && sending <= 2 * covered;
    const bool is_recent = row->last_arrival_millis - row->last_millis <= COMMON_SKEW_MILLIS;
    return row->last_arrival_millis > 0 && (is_recent || keeps_pace) ? row->last_arrival_millis
                                                                     : row->last_millis;
}

static bool is_long_silence(const struct process_row *row, int64_t silence_millis)
{
    const double interval = row->numbers[PROCESS_INTERVAL_MILLIS];
    const int64_t per_interval = (silence_millis - DELIVERY_SLACK_MILLIS) / MISSED_INTERVALS;
    return (double)per_interval > (interval > 0 ? interval : DEFAULT_INTERVAL_MILLIS);
}

enum process_status process_row_status(const struct process_row *row, int64_t now_millis)
{
    if (row->numbers[PROCESS_IS_STOPPED] > 0)
        return PROCESS_STOPPED;
    if (row->numbers[PROCESS_IS_FINAL] > 0)
        return PROCESS_EXITED;
    const int64_t silence = now_millis - last_sign_of_life(row);
    const double pressure = row->numbers[PROCESS_PRESSURE];
    const bool is_gone =
        row->numbers[PROCESS_IS_DYING] > 0 || is_long_silence(row, silence) ||
        (pressure == PRESSURE_CONTAINER && silence > CONTAINER_PRESSURE_SILENCE_MILLIS) ||
        (pressure == PRESSURE_HEAP && silence > HEAP_PRESSURE_SILENCE_MILLIS);
    return is_gone ? PROCESS_VANISHED : PROCESS_LIVE;
}

enum process_status process_status(const json_t *summary, int64_t now_millis)
{
    struct process_row row;
    process_row_read_numbers(summary, &row);
    return process_row_status(&row, now_millis);
}

bool process_silence_is_long(const json_t *summary, int64_t silence_millis)
{
    struct process_row row;
    process_row_read_numbers(summary, &row);
    return is_long_silence(&row, silence_millis);
}

int64_t process_problem_count(const struct process_row *row, const char *field)
{
    const char *text = process_text(row, PROCESS_PROBLEMS);
    json_auto_t *problems = strstr(text, field) ? json_loads(text, 0, NULL) : NULL;
    return jp_field_integer(problems, field);
}

static double share(double part, double whole)
{
    return whole >= 1 ? part / whole : NAN;
}

double process_pause_share(const struct process_row *row)
{
    const double start = row->numbers[PROCESS_START_MILLIS];
    return share(row->numbers[PROCESS_PAUSE_MILLIS],
                 start > 0 ? row->numbers[PROCESS_USAGE_MILLIS] - start : NAN);
}

double process_agent_cpu_share(const struct process_row *row)
{
    return share(row->numbers[PROCESS_AGENT_CPU_NANOS],
                 (row->numbers[PROCESS_STATUS_MILLIS] - (double)row->first_millis) * 1e6);
}

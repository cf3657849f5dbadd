/*
 * The types of the fields that the page and the collector read in a process's latest records. A
 * store takes any values for them, so one with another type is left out where it is read.
 */
#include "select/process.h"

#include <errno.h>
#include <string.h>

/* The end of the year 9999. */
#define MAX_MILLIS 253402300799999.0

enum type {
    TEXT,
    NUMBER,
    NAME_OR_NUMBER,
    TIME,
    SWITCH,
    OBJECT,
    ARRAY,
};

/* `names` are separated by spaces, or are NULL for every member of an object or an array. */
struct rule {
    const char *names;
    enum type type;
    const struct rule *inside; /* Ends with a rule that `is_end`. May be NULL. */
    bool is_required; /* Without this field, whose name is the only one, its object goes. */
    bool is_end;
};

#define RULES(...) ((const struct rule[]){__VA_ARGS__, {.is_end = true}})
#define EACH(member_type) RULES({.type = (member_type)})
#define EACH_OBJECT(...) RULES({.type = OBJECT, .inside = RULES(__VA_ARGS__)})
#define REQUIRED(name, field_type)                      \
    {                                                   \
        name, .type = (field_type), .is_required = true \
    }

static const struct rule *const summary_rules =
    RULES({"pid", .type = NUMBER}, {"executor pod containerId", .type = TEXT});

static const struct rule *const info_rules =
    RULES({"pid xmxBytes", .type = NUMBER}, {PROCESS_START, .type = TIME},
          {"agentVersion jvmName jvmVersion mainClass mainJar cmdline jvmInputArguments"
           " jvmClassPath",
           .type = TEXT});

#define EXIT_RULES                                                         \
    RULES(REQUIRED("cause", TEXT), {"message thread", .type = TEXT},       \
          {"signal", .type = NAME_OR_NUMBER}, {"pending", .type = SWITCH}, \
          {"stack", ARRAY, .inside = EACH(TEXT)})

static const struct rule *const status_rules = RULES(
    {"intervalMillis agentCpuNanos agentMemoryBytes walks brokenWalks " DEADLOCKED_THREADS
     " " OUT_OF_MEMORY_ERRORS,
     .type = NUMBER},
    {STATUS_EXIT, OBJECT, .inside = EXIT_RULES}, {"cpuEngine methodEngine walker", .type = TEXT},
    {"final stopped", .type = SWITCH}, {"settings control", .type = OBJECT},
    {"untimed", .type = ARRAY}, {"warnings", ARRAY, .inside = EACH(TEXT)},
    {"off", OBJECT, .inside = EACH(TEXT)}, {"dropped thinned", OBJECT, .inside = EACH(NUMBER)},
    {"patterns", ARRAY,
     .inside = EACH_OBJECT(REQUIRED("pattern", TEXT), REQUIRED("matched", NUMBER))});

static const struct rule *const usage_rules = RULES(
    {"processCpuCores processCpuTime processCpuLoad systemCpuLoad availableProcessors"
     " heapMemoryTotalUsed heapMemoryCommitted heapMemoryMax nonHeapMemoryTotalUsed"
     " nonHeapMemoryCommitted nonHeapMemoryMax vmRSS vmHWM vmSize vmPeak",
     .type = NUMBER},
    {"mallocAgeMillis", .type = NUMBER}, {"rssParts", OBJECT, .inside = EACH(NUMBER)},
    {"children", OBJECT, .inside = RULES({"count rssBytes ageMillis", .type = NUMBER})},
    {"gc", ARRAY,
     .inside =
         EACH_OBJECT(REQUIRED("name", TEXT), {"collectionCount collectionTime", .type = NUMBER})},
    {"memoryPools bufferPools", ARRAY,
     .inside = EACH_OBJECT(REQUIRED("name", TEXT), {"usageUsed memoryUsed", .type = NUMBER})},
    {"pressure", OBJECT,
     .inside = RULES(REQUIRED("memory", TEXT),
                     {"usedBytes limitBytes growthBytesPerSecond windowMillis", .type = NUMBER})},
    {"container", OBJECT,
     .inside = RULES({"cpuLimitCores cpuUsedCores cpuPeriods cpuThrottledPeriods"
                      " cpuThrottledNanos memoryUsedBytes memoryLimitBytes"
                      " memoryUnreclaimableBytes memoryLimitHits oomKills",
                      .type = NUMBER})});

bool process_is_time(const json_t *value)
{
    return json_is_number(value) && json_number_value(value) >= 0 &&
           json_number_value(value) <= MAX_MILLIS;
}

static bool has_type(const json_t *value, enum type type)
{
    switch (type) {
    case TEXT:
        return json_is_string(value);
    case NUMBER:
        return json_is_number(value);
    case NAME_OR_NUMBER:
        return json_string_length(value) > 0 || json_is_integer(value);
    case TIME:
        return process_is_time(value);
    case SWITCH:
        return json_is_boolean(value);
    case OBJECT:
        return json_is_object(value);
    case ARRAY:
        return json_is_array(value);
    }
    return false;
}

static bool is_named(const struct rule *rule, const char *key)
{
    const size_t size = strlen(key);
    for (const char *name = rule->names; name && *name; name += *name == ' ') {
        const size_t length = strcspn(name, " ");
        if (length == size && memcmp(name, key, size) == 0)
            return true;
        name += length;
    }
    return !rule->names;
}

static bool clean(json_t *container, const struct rule *rules);

/* Cleans a value, and returns whether it may stay. */
static bool may_stay(json_t *value, const struct rule *rule) // NOLINT(misc-no-recursion)
{
    /* Records have null for a plain field that is not known. */
    if (json_is_null(value))
        return rule->names && !rule->is_required && rule->type < OBJECT;
    return has_type(value, rule->type) && (!rule->inside || clean(value, rule->inside));
}

/* Returns whether it has its required fields. It goes no deeper than the rules do. */
static bool clean(json_t *container, const struct rule *rules) // NOLINT(misc-no-recursion)
{
    size_t kept = 0;
    for (size_t i = 0; i < json_array_size(container); i++) {
        if (may_stay(json_array_get(container, i), rules))
            json_array_set(container, kept++, json_array_get(container, i));
    }
    while (json_array_size(container) > kept)
        json_array_remove(container, json_array_size(container) - 1);

    for (const struct rule *rule = rules; !rule->is_end; rule++) {
        const char *key;
        json_t *value;
        void *next;
        json_object_foreach_safe(container, next, key, value)
        {
            if (is_named(rule, key) && !may_stay(value, rule))
                json_object_del(container, key);
        }
        if (rule->is_required && !json_object_get(container, rule->names))
            return false;
    }
    return true;
}

void process_record_clean(const char *key, json_t *record)
{
    clean(record, strcmp(key, SUMMARY_INFO) == 0     ? info_rules
                  : strcmp(key, SUMMARY_STATUS) == 0 ? status_rules
                                                     : usage_rules);
}

int process_exit_reported(const json_t *status, json_t **out)
{
    static const char *const fields[] = {"cause",  "message", "thread",
                                         "signal", "stack",   "pending"};
    const json_t *given = json_object_get(status, STATUS_EXIT);
    *out = NULL;
    if (!jp_field_text(given, "cause"))
        return 0;
    json_auto_t *exit = json_object();
    for (size_t i = 0; i < JP_COUNT(fields); i++) {
        const json_t *value = json_object_get(given, fields[i]);
        if (value && !json_is_null(value) &&
            json_object_set_new(exit, fields[i], json_deep_copy(value)) != 0)
            return -ENOMEM;
    }
    clean(exit, EXIT_RULES);
    *out = json_incref(exit);
    return 0;
}

json_t *process_summary_shown(const json_t *summary)
{
    json_t *shown = json_deep_copy(summary);
    json_object_del(shown, SUMMARY_FIRST_ARRIVAL);
    json_object_del(shown, SUMMARY_LAST_ARRIVAL);
    clean(shown, summary_rules);
    for (size_t i = 0; i < SUMMARY_RECORDS; i++)
        process_record_clean(summary_records[i], json_object_get(shown, summary_records[i]));
    return shown;
}

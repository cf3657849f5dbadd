#include "profilers/methods/arguments.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "profilers/methods/pattern.h"
#include "profilers/methods/selection.h"
#include "support/cost.h"
#include "support/status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <uthash.h>

/* The counts. */

enum {
    MAX_ARGUMENTS = 1000,
    MAX_VALUES_EACH = 500,
    MAX_VALUES = 5000,
    EMPTY_TABLE_BYTES = sizeof(UT_hash_table) + HASH_INITIAL_NUM_BUCKETS * sizeof(UT_hash_bucket),
};

struct value {
    int64_t calls;
    UT_hash_handle hh;
    char text[];
};

struct counts {
    struct value *values;
    int64_t bytes;
    int64_t other;
    int64_t unprintable;
};

struct counter {
    struct argument argument;
    pthread_mutex_t mutex; /* Guards `window`. Never held across a call into the JVM. */
    struct counts window;
    struct counts taken; /* For the thread that drains. */
    size_t key_size;
    char key[]; /* The class's name and the method's, each with a NUL. */
};

static pthread_mutex_t adding_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct counter *counters[MAX_ARGUMENTS];
static atomic_int counter_count; /* Publishes `counters`. */
static _Atomic int64_t bytes_left;
static _Atomic int64_t values_left = MAX_VALUES;

void argument_counts_init(int64_t bytes)
{
    bytes_left = bytes;
}

static bool withdraw(_Atomic int64_t *left, int64_t amount)
{
    int64_t seen = *left;
    while (seen >= amount)
        if (atomic_compare_exchange_weak(left, &seen, seen - amount))
            return true;
    return false;
}

static void give_back(int64_t bytes)
{
    bytes_left += bytes;
    cost_add_memory(-bytes);
}

/* Zeroed memory, for which `charge` bytes are taken from `bytes_left`. */
static void *allocate(size_t size, int64_t charge)
{
    if (!withdraw(&bytes_left, charge))
        return NULL;
    cost_add_memory(charge);
    void *memory = calloc(1, size);
    if (!memory)
        give_back(charge);
    return memory;
}

static int intern(const struct jp_buffer *key, size_t class_size, uint32_t number)
{
    for (int id = 0; id < counter_count; id++)
        if (counters[id]->argument.number == number && counters[id]->key_size == key->size &&
            memcmp(counters[id]->key, key->data, key->size) == 0)
            return id;
    const size_t size = sizeof(struct counter) + key->size;
    struct counter *counter = counter_count < MAX_ARGUMENTS ? allocate(size, (int64_t)size) : NULL;
    if (!counter)
        return -1;
    memcpy(counter->key, key->data, key->size);
    counter->key_size = key->size;
    counter->argument = (struct argument){counter->key, counter->key + class_size + 1, number};
    pthread_mutex_init(&counter->mutex, NULL);
    counters[counter_count] = counter;
    return counter_count++;
}

/* Any thread. The argument's id, which it keeps for good, or -1 if there is no room for it. */
static int argument_id(const struct method_name *method, uint32_t number)
{
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    selection_put_key(&key, method);
    put_u8(&key, 0);
    if (key.failed)
        return -1;
    pthread_mutex_lock(&adding_mutex);
    const int id = intern(&key, method->class_name.left, number);
    pthread_mutex_unlock(&adding_mutex);
    return id;
}

struct argument *argument_counts_find(int id)
{
    return id >= 0 && id < counter_count ? &counters[id]->argument : NULL;
}

/* NULL if the value is new and there is no room for it. */
static struct value *value_for(struct counts *counts, const char *text)
{
    const size_t length = strlen(text);
    struct value *value = NULL;
    HASH_FIND(hh, counts->values, text, length, value);
    if (value || HASH_COUNT(counts->values) == MAX_VALUES_EACH || !withdraw(&values_left, 1))
        return value;
    const size_t size = sizeof(*value) + length + 1;
    const int64_t charge =
        (int64_t)(size + (counts->values ? sizeof(UT_hash_bucket) : EMPTY_TABLE_BYTES));
    value = allocate(size, charge);
    if (value) {
        memcpy(value->text, text, length + 1);
        HASH_ADD_KEYPTR(hh, counts->values, value->text, length, value);
        if (value->hh.tbl) {
            counts->bytes += charge;
            return value;
        }
        free(value);
        give_back(charge);
    }
    values_left++;
    return NULL;
}

void argument_counts_add(struct argument *argument, const char *text)
{
    struct counter *counter = (struct counter *)argument;
    pthread_mutex_lock(&counter->mutex);
    struct value *value = text ? value_for(&counter->window, text) : NULL;
    if (value)
        value->calls++;
    else if (text)
        counter->window.other++;
    else
        counter->window.unprintable++;
    pthread_mutex_unlock(&counter->mutex);
}

struct reporter {
    void (*report)(void *, const struct argument *, const char *, int64_t);
    void *context;
};

/* A value follows a dot, so the rows that follow a colon cannot be taken for one. */
static void report_row(const struct reporter *to, const struct argument *argument, char separator,
                       const char *text, int64_t calls)
{
    char *name = NULL;
    if (!calls)
        return;
    if (asprintf(&name, "arg.%u%c%s", argument->number, separator, text) < 0) {
        status_dropped("argumentCalls", (uint64_t)calls);
        return;
    }
    to->report(to->context, argument, name, calls);
    free(name);
}

static void report_taken(const struct reporter *to, struct counter *counter)
{
    struct value *value = counter->taken.values;
    HASH_CLEAR(hh, counter->taken.values);
    while (value) {
        struct value *next = value->hh.next;
        report_row(to, &counter->argument, '.', value->text, value->calls);
        free(value);
        value = next;
    }
    report_row(to, &counter->argument, ':', "other", counter->taken.other);
    report_row(to, &counter->argument, ':', "unprintable", counter->taken.unprintable);
}

void argument_counts_take(void (*report)(void *context, const struct argument *argument,
                                         const char *metric_name, int64_t calls),
                          void *context)
{
    /* All at once, so that the new window has its room while the old one is reported. */
    const int count = counter_count;
    for (int id = 0; id < count; id++) {
        struct counter *counter = counters[id];
        pthread_mutex_lock(&counter->mutex);
        counter->taken = counter->window;
        counter->window = (struct counts){0};
        values_left += HASH_COUNT(counter->taken.values);
        give_back(counter->taken.bytes);
        pthread_mutex_unlock(&counter->mutex);
    }
    for (int id = 0; id < count; id++)
        report_taken(&(struct reporter){report, context}, counters[id]);
}

/* The patterns. */

enum {
    UNMATCHED_WARNING_SECONDS = 60,
    MAX_NAMED_REFUSALS = 16,
    SEEN_SIZE = 16384,
};

struct rule {
    char *option;
    char *pattern;
    uint32_t argument;
    int64_t matched;
    int64_t too_short; /* Methods that have the name and lack the argument. */
    bool warned;
};

struct rules {
    struct rule *items;
    size_t count;
};

/* Guards the rules. It is never held across a call into the JVM. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct rules current, previous;
static bool is_applied = true;
static int64_t set_at_ns;
static uint64_t seen[SEEN_SIZE]; /* Hashes of the methods that the current rules have counted. */
static size_t seen_count;

static bool is_current(const struct string_list *options)
{
    bool same = options->count == current.count;
    for (size_t i = 0; same && i < current.count; i++)
        same = strcmp(options->items[i], current.items[i].option) == 0;
    return same;
}

static void rule_free(struct rule *rule)
{
    free(rule->option);
    free(rule->pattern);
}

static struct rules parse_rules(const struct string_list *options)
{
    struct rules rules = {calloc(options->count + 1, sizeof(*rules.items)), 0};
    for (size_t i = 0; rules.items && i < options->count; i++) {
        struct rule rule = {.option = strdup(options->items[i])};
        const size_t length = options_split_argument(options->items[i], &rule.argument);
        rule.pattern = strndup(options->items[i], length);
        if (length > PATTERN_MAX_LENGTH)
            status_warn("arguments=%.40s... is longer than %d bytes and is ignored",
                        options->items[i], PATTERN_MAX_LENGTH);
        if (rule.option && rule.pattern)
            rules.items[rules.count++] = rule;
        else
            rule_free(&rule);
    }
    status_dropped("methodPatterns", options->count - rules.count);
    return rules;
}

bool argument_patterns_set(const struct string_list *options)
{
    if (is_current(options))
        return false;
    const struct rules fresh = parse_rules(options);
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < previous.count; i++)
        rule_free(&previous.items[i]);
    free(previous.items);
    previous = current;
    current = fresh;
    is_applied = false;
    memset(seen, 0, sizeof(seen));
    seen_count = 0;
    set_at_ns = jp_monotonic_nanos();
    pthread_mutex_unlock(&mutex);
    return true;
}

bool argument_patterns_exist(void)
{
    return current.count > 0;
}

static bool may_match(const struct rules *rules, struct cursor class_name)
{
    for (size_t i = 0; i < rules->count; i++)
        if (pattern_may_match_class(rules->items[i].pattern, class_name))
            return true;
    return false;
}

bool argument_patterns_want_class(struct cursor class_name, bool or_wanted_before)
{
    pthread_mutex_lock(&mutex);
    const bool wanted =
        may_match(&current, class_name) || (or_wanted_before && may_match(&previous, class_name));
    pthread_mutex_unlock(&mutex);
    return wanted && !selection_is_off_limits(class_name);
}

bool argument_patterns_changed_for(struct cursor class_name)
{
    return !is_applied && argument_patterns_want_class(class_name, true);
}

void argument_patterns_applied(void)
{
    is_applied = true;
}

/* FNV-1a, with a NUL at the end. */
static uint64_t hash_on(uint64_t hash, struct cursor text)
{
    while (!text.failed)
        hash = (hash ^ cursor_u8(&text)) * UINT64_C(0x100000001b3);
    return hash;
}

/* A class comes by again for each loader and retransformation, and must not match twice. */
static bool is_first_sight(const struct method_name *method)
{
    uint64_t hash = hash_on(UINT64_C(0xcbf29ce484222325), method->class_name);
    hash = hash_on(hash_on(hash, method->name), method->descriptor) | 1;
    size_t index = (hash >> 32) % SEEN_SIZE;
    for (; seen[index]; index = (index + 1) % SEEN_SIZE)
        if (seen[index] == hash)
            return false;
    if (seen_count < (size_t)SEEN_SIZE / 4 * 3) {
        seen[index] = hash;
        seen_count++;
    }
    return true;
}

static void find_wanted(const struct method_name *method, bool *wanted)
{
    const uint32_t parameters = capture_parameter_count(method->descriptor);
    bool looked = false;
    bool is_new = false;
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < current.count; i++) {
        struct rule *rule = &current.items[i];
        if (!pattern_matches(rule->pattern, method->class_name, method->name, &method->descriptor))
            continue;
        if (!looked)
            is_new = is_first_sight(method);
        looked = true;
        wanted[rule->argument] = rule->argument <= parameters;
        *(wanted[rule->argument] ? &rule->matched : &rule->too_short) += is_new;
    }
    pthread_mutex_unlock(&mutex);
}

static void refused(const struct method_name *method, const char *reason)
{
    static _Atomic uint64_t refusals;
    status_dropped("uncountedArguments", 1);
    if (refusals++ >= MAX_NAMED_REFUSALS)
        return;
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    selection_put_key(&key, method);
    put_bytes(&key, method->descriptor);
    if (!key.failed)
        status_warn("the arguments of %s.%s are not counted: %s", key.data,
                    key.data + method->class_name.left + 1, reason);
}

static void choose(const struct method_name *method, uint32_t access, struct captures *out)
{
    if (selection_is_left_out(method, access))
        return;
    bool wanted[CAPTURE_MAX_ARGUMENT + 1] = {0};
    find_wanted(method, wanted);
    for (uint32_t number = 0; number < JP_COUNT(wanted); number++) {
        if (!wanted[number])
            continue;
        const int id = argument_id(method, number);
        if (id >= 0)
            out->items[out->count++] = (struct capture){(uint8_t)number, (uint16_t)id};
        else
            refused(method, "the limit of 1,000 counted arguments, or of `memory`, is reached");
    }
}

const struct capturer argument_capturer = {ARGUMENT_CLASS, choose, refused};

void argument_patterns_warn_unmatched(bool final)
{
    const bool is_overdue = final || jp_monotonic_nanos() - set_at_ns >=
                                         UNMATCHED_WARNING_SECONDS * JP_NANOS_PER_SECOND;
    for (size_t i = 0; is_overdue && i < current.count; i++) {
        pthread_mutex_lock(&mutex);
        const struct rule rule = current.items[i];
        current.items[i].warned |= !rule.matched;
        pthread_mutex_unlock(&mutex);
        if (rule.matched || rule.warned)
            continue;
        if (rule.too_short)
            status_warn("arguments=%s counts nothing: no method of that name has %u parameters",
                        rule.option, rule.argument);
        else
            status_warn("arguments=%s has matched no method of a loaded class; %s", rule.option,
                        pattern_advice(rule.pattern));
    }
}

void argument_patterns_describe(json_t *patterns)
{
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < current.count; i++) {
        const struct rule *rule = &current.items[i];
        json_array_append_new(patterns,
                              json_pack("{so si sI sI}", "pattern", jp_json_cstring(rule->option),
                                        "argument", (int)rule->argument, "matched",
                                        (json_int_t)rule->matched, "tooFewParameters",
                                        (json_int_t)rule->too_short));
    }
    pthread_mutex_unlock(&mutex);
}

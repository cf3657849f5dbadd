#include "profilers/methods/argument_patterns.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "profilers/methods/argument_class.h"
#include "profilers/methods/argument_counts.h"
#include "profilers/methods/pattern.h"
#include "profilers/methods/selection.h"
#include "support/status.h"

#include <pthread.h>
#include <stdatomic.h>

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

/* Guards all below. It is never held across a call into the JVM. */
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
        const int id = argument_counts_id(method, number);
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

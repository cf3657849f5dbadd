#include "profilers/methods/selection.h"

#include "bytecode/coroutines.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "profilers/methods/pattern.h"
#include "support/cost.h"
#include "support/status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <uthash.h>

_Static_assert(TALLY_MAX_METHODS <= REWRITER_MAX_ID, "a probe must be able to hold any id");

enum {
    UNMATCHED_WARNING_SECONDS = 60
};

struct pattern {
    char *text;
    int64_t matched;
    uint32_t added_in; /* A generation. */
    bool warned;
};

struct pattern_set {
    struct pattern *items;
    size_t count;
};

struct overload {
    struct timed_method method;
    struct overload *next;
    int id;
    uint32_t counted_in; /* The last generation of patterns whose matches include it. */
    char descriptor[];
};

struct family {
    struct method_family family;
    struct overload *overloads;
    UT_hash_handle hh;
    char key[]; /* The class's name, a NUL and the method's name. */
};

/* Guards the patterns and methods. It is never held across a call into the JVM. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct pattern_set current, previous;
static uint32_t generation;
static int64_t set_at_ns;
static int64_t bytes_left;
static struct family *families;
static struct overload *by_id[TALLY_MAX_METHODS];
static atomic_bool events_are_on;
static _Atomic uint32_t method_count; /* Publishes by_id. */

void selection_init(int64_t bytes)
{
    bytes_left = bytes;
}

int64_t selection_cede(int64_t bytes)
{
    pthread_mutex_lock(&mutex);
    const int64_t ceded = JP_MIN(bytes, bytes_left);
    bytes_left -= ceded;
    pthread_mutex_unlock(&mutex);
    return ceded;
}

static bool is_current(const struct string_list *patterns)
{
    if (patterns->count != current.count)
        return false;
    for (size_t i = 0; i < current.count; i++)
        if (strcmp(patterns->items[i], current.items[i].text) != 0)
            return false;
    return true;
}

static struct pattern_set copy_patterns(const struct string_list *patterns)
{
    struct pattern_set set = {calloc(patterns->count + 1, sizeof(*set.items)), 0};
    for (size_t i = 0; set.items && i < patterns->count; i++) {
        if (strlen(patterns->items[i]) > PATTERN_MAX_LENGTH)
            status_warn("methods=%.40s... is longer than %d bytes and is ignored",
                        patterns->items[i], PATTERN_MAX_LENGTH);
        set.items[set.count].text = strdup(patterns->items[i]);
        set.count += set.items[set.count].text != NULL;
    }
    status_dropped("methodPatterns", patterns->count - set.count);
    return set;
}

static const struct pattern *find_pattern(const struct pattern_set *set, const char *text)
{
    for (size_t i = 0; i < set->count; i++)
        if (strcmp(set->items[i].text, text) == 0)
            return &set->items[i];
    return NULL;
}

/* The classes of a pattern that stays are not looked at again, so it keeps its matches. */
static void inherit_matches(struct pattern *pattern)
{
    const struct pattern *before = find_pattern(&previous, pattern->text);
    pattern->added_in = before ? before->added_in : generation;
    pattern->matched = before ? before->matched : 0;
}

static void forget_previous(void)
{
    for (size_t i = 0; i < previous.count; i++)
        free(previous.items[i].text);
    free(previous.items);
    previous = (struct pattern_set){0};
}

void selection_forget_previous(void)
{
    pthread_mutex_lock(&mutex);
    forget_previous();
    pthread_mutex_unlock(&mutex);
}

bool selection_set_patterns(const struct string_list *patterns)
{
    if (is_current(patterns))
        return false;
    const struct pattern_set fresh = copy_patterns(patterns);
    pthread_mutex_lock(&mutex);
    forget_previous();
    previous = current;
    current = fresh;
    generation++;
    for (size_t i = 0; i < current.count; i++)
        inherit_matches(&current.items[i]);
    set_at_ns = jp_monotonic_nanos();
    pthread_mutex_unlock(&mutex);
    return true;
}

static bool contains(struct cursor text, const char *part)
{
    return memmem(text.at, text.left, part, strlen(part)) != NULL;
}

/* What the probe itself runs, what switches stacks under it, and the JVM's generated glue. */
bool selection_is_off_limits(struct cursor class_name)
{
    static const char *const classes[] = {
        "java/lang/Object",
        "jdk/internal/misc/Unsafe",
        "jdk/internal/vm/Continuation",
    };
    for (size_t i = 0; i < JP_COUNT(classes); i++)
        if (cursor_is(class_name, classes[i]))
            return true;
    return contains(class_name, "java/lang/Jvmpulse") || contains(class_name, "$$Lambda") ||
           contains(class_name, "java/lang/invoke/LambdaForm$");
}

/*
 * A bridge passes its call on to a method that is counted itself. So does the accessor of a private
 * suspend function, and it passes every resumption on as well.
 */
bool selection_is_left_out(const struct method_name *method, uint32_t access)
{
    struct cursor name = method->name;
    const bool is_accessor =
        (access & ACCESS_SYNTHETIC) && cursor_is(cursor_take(&name, strlen("access$")), "access$");
    return (access & (ACCESS_BRIDGE | ACCESS_ABSTRACT)) ||
           (is_accessor && is_suspend_function(method->descriptor)) ||
           selection_is_off_limits(method->class_name);
}

static bool may_match(const struct pattern_set *set, struct cursor class_name)
{
    for (size_t i = 0; i < set->count; i++)
        if (pattern_may_match_class(set->items[i].text, class_name))
            return true;
    return false;
}

bool selection_wants_class(struct cursor class_name, bool or_wanted_before)
{
    if (cursor_is(class_name, RESUME_LOOP_CLASS))
        return true;
    pthread_mutex_lock(&mutex);
    const bool wanted =
        may_match(&current, class_name) || (or_wanted_before && may_match(&previous, class_name));
    pthread_mutex_unlock(&mutex);
    return wanted && !selection_is_off_limits(class_name);
}

static bool matches_except(const struct pattern_set *set, const struct pattern_set *except,
                           struct cursor class_name, const struct cursor *method_name)
{
    for (size_t i = 0; i < set->count; i++) {
        const char *text = set->items[i].text;
        const bool matches = method_name ? pattern_matches(text, class_name, *method_name, NULL)
                                         : pattern_may_match_class(text, class_name);
        if (matches && !find_pattern(except, text))
            return true;
    }
    return false;
}

bool selection_affects(enum selection_change change, struct cursor class_name,
                       const struct cursor *method_name)
{
    static const struct pattern_set none;
    const bool in_part = change == SELECTION_REPLACED;
    /* Any pattern may match a suspend function, so the hook stays for as long as probes do. */
    if (!in_part && cursor_is(class_name, RESUME_LOOP_CLASS))
        return true;
    pthread_mutex_lock(&mutex);
    const bool affects =
        matches_except(&current, in_part ? &previous : &none, class_name, method_name) ||
        (change != SELECTION_STARTED &&
         matches_except(&previous, &current, class_name, method_name));
    pthread_mutex_unlock(&mutex);
    return affects && !selection_is_off_limits(class_name);
}

/* Zeroed memory for a new method, with `extra` bytes charged for what it takes elsewhere. */
static void *allocate(size_t size, size_t extra)
{
    const int64_t charge = (int64_t)(size + extra);
    void *memory =
        method_count < TALLY_MAX_METHODS && charge <= bytes_left ? calloc(1, size) : NULL;
    if (memory) {
        bytes_left -= charge;
        cost_add_memory(charge);
    }
    return memory;
}

void selection_put_key(struct jp_buffer *key, const struct method_name *method)
{
    for (size_t i = 0; i < method->class_name.left; i++)
        put_u8(key, method->class_name.at[i] == '/' ? '.' : method->class_name.at[i]);
    put_u8(key, 0);
    put_bytes(key, method->name);
}

static struct family *intern_family(const struct method_name *method)
{
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    selection_put_key(&key, method);
    if (key.failed)
        return NULL;
    struct family *family = NULL;
    HASH_FIND(hh, families, key.data, key.size, family);
    if (family)
        return family;
    family = allocate(sizeof(*family) + key.size + 1, 0);
    if (!family)
        return NULL;
    memcpy(family->key, key.data, key.size);
    family->family.class_name = family->key;
    family->family.name = family->key + method->class_name.left + 1;
    HASH_ADD_KEYPTR(hh, families, family->key, key.size, family);
    return family;
}

static bool is_in_jdk(const char *class_name)
{
    static const char *const packages[] = {"java.", "jdk.", "sun."};
    for (size_t i = 0; i < JP_COUNT(packages); i++)
        if (strncmp(class_name, packages[i], strlen(packages[i])) == 0)
            return true;
    return false;
}

static struct overload *intern_overload(const struct method_name *method)
{
    struct family *family = intern_family(method);
    if (!family)
        return NULL;
    for (struct overload *known = family->overloads; known; known = known->next)
        if (cursor_is(method->descriptor, known->descriptor))
            return known;
    struct overload *added =
        allocate(sizeof(*added) + method->descriptor.left + 1, tally_bytes_per_method());
    if (!added)
        return NULL;
    memcpy(added->descriptor, method->descriptor.at, method->descriptor.left);
    added->method = (struct timed_method){&family->family, added->descriptor,
                                          is_in_jdk(family->family.class_name)};
    added->id = (int)method_count;
    added->next = family->overloads;
    family->overloads = by_id[added->id] = added;
    method_count++;
    return added;
}

static int choose(const struct method_name *method, uint32_t access)
{
    if (selection_is_left_out(method, access))
        return -1;
    bool matched = false;
    struct overload *overload = NULL;
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < current.count; i++) {
        if (!pattern_matches(current.items[i].text, method->class_name, method->name,
                             &method->descriptor))
            continue;
        if (!matched)
            overload = intern_overload(method);
        matched = true;
        current.items[i].matched += !overload || overload->counted_in < current.items[i].added_in;
    }
    if (overload)
        overload->counted_in = generation;
    pthread_mutex_unlock(&mutex);

    if (matched && !overload)
        selection_refuse(method, "the limit of 10,000 timed methods, or of `memory`, is reached");
    return overload ? overload->id : -1;
}

void selection_share_with_events(bool on)
{
    events_are_on = on;
}

int selection_choose(const struct method_name *method, uint32_t access)
{
    return !events_are_on || is_suspend_function(method->descriptor) ? choose(method, access) : -1;
}

int selection_choose_for_events(const struct method_name *method, uint32_t access)
{
    return is_suspend_function(method->descriptor) ? -1 : choose(method, access);
}

uint32_t selection_count(void)
{
    return method_count;
}

const struct timed_method *selection_method(uint32_t id)
{
    return &by_id[id]->method;
}

void selection_warn_unmatched(bool final)
{
    if (!final &&
        jp_monotonic_nanos() - set_at_ns < UNMATCHED_WARNING_SECONDS * JP_NANOS_PER_SECOND)
        return;
    for (size_t i = 0; i < current.count; i++) {
        struct pattern *pattern = &current.items[i];
        pthread_mutex_lock(&mutex);
        const bool warn = !pattern->matched && !pattern->warned;
        pattern->warned |= warn;
        pthread_mutex_unlock(&mutex);
        if (warn)
            status_warn("methods=%s has matched no method of a loaded class; %s", pattern->text,
                        pattern_advice(pattern->text));
    }
}

json_t *selection_describe(void)
{
    json_t *patterns = json_array();
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < current.count; i++)
        json_array_append_new(patterns, json_pack("{so sI}", "pattern",
                                                  jp_json_cstring(current.items[i].text), "matched",
                                                  (json_int_t)current.items[i].matched));
    pthread_mutex_unlock(&mutex);
    return patterns;
}

/* The methods that a pattern matched and that run unchanged. */

/* Every status repeats the list, so it is bounded in bytes too. */
enum {
    MAX_LISTED = 1000,
    MAX_LISTED_BYTES = 128 * 1024,
    MAX_WARNED = 16
};

struct refusal {
    char *method;
    const char *reason;
};

static pthread_mutex_t refusals_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct refusal listed[MAX_LISTED];
static size_t listed_count;
static size_t listed_bytes;

static bool is_listed(const char *method)
{
    for (size_t i = 0; i < listed_count; i++)
        if (strcmp(listed[i].method, method) == 0)
            return true;
    return false;
}

static bool list(const char *method, const char *reason)
{
    const size_t size = strlen(method) + 1;
    const bool fits = listed_count < MAX_LISTED && listed_bytes + size <= MAX_LISTED_BYTES;
    char *copy = fits ? strdup(method) : NULL;
    if (!copy)
        return false;
    listed[listed_count++] = (struct refusal){copy, reason};
    listed_bytes += size;
    cost_add_memory((int64_t)size);
    return true;
}

/*
 * Counts the method, and only once if there is room to list it. `method` ends with its descriptor,
 * and `reason` is a literal.
 */
static void add_refusal(const char *method, const char *reason)
{
    pthread_mutex_lock(&refusals_mutex);
    const bool known = is_listed(method);
    const bool warn = !known && list(method, reason) && listed_count <= MAX_WARNED;
    pthread_mutex_unlock(&refusals_mutex);
    if (!known)
        status_dropped("untimedMethods", 1);
    if (warn)
        status_warn("%s is not timed: %s", method, reason);
}

void selection_refuse(const struct method_name *method, const char *reason)
{
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    selection_put_key(&key, method);
    put_bytes(&key, method->descriptor);
    if (key.failed) {
        status_dropped("untimedMethods", 1);
        return;
    }
    key.data[method->class_name.left] = '.';
    add_refusal(key.data, reason);
}

json_t *selection_describe_refusals(void)
{
    json_t *refusals = json_array();
    pthread_mutex_lock(&refusals_mutex);
    for (size_t i = 0; i < listed_count; i++)
        json_array_append_new(refusals,
                              json_pack("{so ss}", "method", jp_json_cstring(listed[i].method),
                                        "reason", listed[i].reason));
    pthread_mutex_unlock(&refusals_mutex);
    return refusals;
}

#include "profilers/methods/argument_counts.h"

#include "profilers/methods/selection.h"
#include "support/cost.h"
#include "support/status.h"

#include <stdatomic.h>
#include <stdio.h>
#include <uthash.h>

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

/* Zeroed memory, for which `charge` bytes are taken from the budget. */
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

int argument_counts_id(const struct method_name *method, uint32_t number)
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

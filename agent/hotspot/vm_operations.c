/*
 * The objects are those of utilities/events.hpp, which no exported table describes:
 *
 *   a word in .bss -> EventLogBase { vtable, _next, _mutex, _name, [_handle], _length, ... }
 *                       _records -> EventRecord { timestamp, thread, [vtable], _buf, _buffer }
 *
 * The size of _mutex differs between releases, so the log is recognised by its name. _buf points to
 * the _buffer right behind it, which gives the size of a record. The JVM never frees any of this.
 *
 * An operation makes two records: "Executing VM operation: NAME", and the same with " done".
 */
#include "hotspot/vm_operations.h"

#include "arch/memory.h"
#include "hotspot/java_thread.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvm/management.h"
#include "jvm/threads.h"
#include "jvmpulse/buffer.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#include <stdatomic.h>
#include <string.h>

#define WORD sizeof(uintptr_t)
#define MAX_LOG_WORDS 48 /* Before the name. */
#define TEXT_SIZE 256
#define MAX_RECORDS_READ 256 /* -XX:LogEventsBufferEntries may ask for a million. */
#define DONE " done"

/* The end of an EventLogBase. */
struct ring {
    int32_t length;
    int32_t next_index;
    int32_t count;
    const char *records;
};

static struct {
    const volatile struct ring *_Atomic ring; /* Set last. */
    size_t text_offset;
    int64_t zero_ns; /* The monotonic time from which timestamps count. */
} event_log;

struct search {
    struct libjvm_ranges libjvm;
    const char *name;
    uintptr_t ring;
};

static bool take_if_ring(struct search *search, uintptr_t address)
{
    struct ring ring;
    if (memory_copy(address, sizeof(ring), &ring) || ring.length < 1 || ring.next_index < 0 ||
        ring.next_index >= ring.length || ring.count < 0 || ring.count > ring.length)
        return false;
    const uintptr_t records = (uintptr_t)ring.records;
    for (size_t text = 3 * WORD; text <= 4 * WORD; text += WORD) {
        const uintptr_t last = records + (ring.length - 1) * (text + TEXT_SIZE);
        if (memory_word(records + text - WORD) == records + text &&
            memory_word(last + text - WORD) == last + text) {
            event_log.text_offset = text;
            search->ring = address;
            return true;
        }
    }
    return false;
}

static bool is_text_of_libjvm(const struct search *search, uintptr_t address, const char *wanted)
{
    char text[16];
    const size_t size = strlen(wanted) + 1;
    return range_holds(search->libjvm.image, address) && memory_copy(address, size, text) == 0 &&
           memcmp(text, wanted, size) == 0;
}

static bool take_if_log(void *context, uintptr_t object)
{
    struct search *search = context;
    uintptr_t words[MAX_LOG_WORDS];
    if (!libjvm_may_have_allocated(&search->libjvm, object) ||
        !range_holds(search->libjvm.image, memory_word(object)) ||
        memory_copy(object, sizeof(words), words))
        return false;
    for (size_t i = 2; i < JP_COUNT(words); i++)
        if (is_text_of_libjvm(search, words[i], search->name) &&
            (take_if_ring(search, object + (i + 1) * WORD) ||
             take_if_ring(search, object + (i + 2) * WORD)))
            return true;
    return false;
}

/* The JVM gives its uptime in whole milliseconds, so this watches for the moment that it steps. */
static bool find_zero(JNIEnv *jni)
{
    const int64_t precision_ns = 5000;
    int64_t before = jp_monotonic_nanos();
    int64_t uptime = management_read(jni, JMM_JVM_UPTIME_MS);
    event_log.zero_ns = INT64_MAX;
    for (int steps = 0; uptime >= 0 && steps < 10;) {
        const int64_t between = jp_monotonic_nanos();
        const int64_t next = management_read(jni, JMM_JVM_UPTIME_MS);
        const int64_t after = jp_monotonic_nanos();
        event_log.zero_ns = JP_MIN(event_log.zero_ns, after - next * JP_NANOS_PER_MILLI);
        if (next != uptime && after - before < precision_ns)
            break;
        steps += next != uptime;
        uptime = next;
        before = between;
    }
    return uptime >= 0;
}

bool vm_operations_find(JNIEnv *jni)
{
    if (!jvm_flag_is_on("LogEvents") || !find_zero(jni))
        return false;

    /* Operations got a log of their own in JDK 17, and in some vendors' updates of earlier ones. */
    static const char *const names[] = {"VM Operations", "Events"};
    struct search search = {0};
    const size_t tried = jvm_version() < 17 ? 2 : 1;
    for (size_t i = 0; i < tried && !search.ring && libjvm_locate(&search.libjvm); i++) {
        search.name = names[i];
        libjvm_scan(&search.libjvm, 0, take_if_log, &search);
    }
    event_log.ring = (const struct ring *)search.ring;
    return search.ring != 0;
}

static const char *after_prefix(const char *text, const char *prefix)
{
    const size_t size = strlen(prefix);
    return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

/*
 * NULL for any other event. Some releases say whether an operation needs a safepoint. In the
 * others, those that do not are known by name.
 */
static const char *name_of_safepoint(const char *text)
{
    static const char *const others[] = {"Handshake", "Rendezvous", "MarkFlush", "HeapDumpMerge"};
    const char *name = after_prefix(text, "Executing safepoint VM operation: ");
    if (name)
        return name;
    name = after_prefix(text, "Executing VM operation: ");
    for (size_t i = 0; name && i < JP_COUNT(others); i++)
        if (strstr(name, others[i]))
            return NULL;
    return name;
}

/*
 * The JVM writes a record's time before its text, so the newest may still have the text of an old
 * one. Hence an end counts only after a start of the same name.
 */
static void take_record(int64_t time_ns, const char *name, size_t capacity, size_t *count,
                        struct vm_operation *out)
{
    size_t size = strlen(name);
    const bool is_end = size > strlen(DONE) && strcmp(name + size - strlen(DONE), DONE) == 0;
    size = JP_MIN(size - (is_end ? strlen(DONE) : 0), VM_OPERATION_NAME_SIZE - 1);
    struct vm_operation *running = *count && !out[*count - 1].end_ns ? &out[*count - 1] : NULL;
    if (is_end) {
        if (running && time_ns >= running->start_ns && strncmp(running->name, name, size) == 0)
            running->end_ns = time_ns;
        return;
    }
    if (running)
        --*count;
    if (*count == capacity)
        memmove(out, out + 1, --*count * sizeof(*out));
    out[*count] = (struct vm_operation){.start_ns = time_ns};
    memcpy(out[(*count)++].name, name, size);
}

size_t vm_operations_read(int64_t from_ns, size_t capacity, struct vm_operation *out)
{
    const volatile struct ring *ring = event_log.ring;
    if (!ring)
        return 0;
    /* The JVM raises the index before it wraps it. */
    const size_t length = (size_t)ring->length;
    const size_t next = (size_t)ring->next_index + length;
    const size_t filled = (size_t)ring->count;
    size_t count = 0;
    for (size_t back = JP_MIN(filled, MAX_RECORDS_READ); back > 0; back--) {
        const char *record =
            ring->records + (next - back) % length * (event_log.text_offset + TEXT_SIZE);
        const double seconds = *(const volatile double *)record;
        const int64_t time_ns = event_log.zero_ns + (int64_t)(seconds * JP_NANOS_PER_SECOND);
        if (time_ns < from_ns)
            continue;
        char text[TEXT_SIZE / 2] = "";
        memcpy(text, record + event_log.text_offset, sizeof(text) - 1);
        const char *name = name_of_safepoint(text);
        if (name)
            take_record(time_ns, name, capacity, &count, out);
    }
    return count;
}

struct requester {
    struct stack_bounds stack;
    uintptr_t java_thread;
    pid_t tid;
};

struct requester_search {
    const struct libjvm_ranges *libjvm;
    struct jp_buffer threads; /* Sorted by their stacks. */
    pid_t tid;
};

static int compare_stacks(const void *a, const void *b)
{
    const struct stack_bounds *first = &((const struct requester *)a)->stack;
    const struct stack_bounds *second = &((const struct requester *)b)->stack;
    return (first->low >= second->high) - (first->high <= second->low);
}

/* A VM_Operation lies on its requester's stack, and begins with a vtable and that thread. */
static bool take_if_operation(void *context, uintptr_t word)
{
    struct requester_search *search = context;
    const struct requester place = {.stack = {.low = word, .high = word + 1}};
    const struct requester *owner =
        word ? bsearch(&place, search->threads.data, JP_LENGTH(search->threads, struct requester),
                       sizeof(place), compare_stacks)
             : NULL;
    if (owner && range_holds(search->libjvm->image, memory_word(word)) &&
        memory_word(word + WORD) == owner->java_thread)
        search->tid = owner->tid;
    return search->tid != 0;
}

/* The JVM keeps the running operation's address in a static variable. */
pid_t vm_operations_requester(const struct libjvm_ranges *libjvm)
{
    struct requester_search search = {.libjvm = libjvm};
    for (uint32_t i = 0; walker.uses_tables && i < thread_registry.slots_used; i++) {
        JNIEnv *its_jni = thread_registry.slots[i].jni;
        if (!its_jni)
            continue;
        const uintptr_t thread = java_thread_of(its_jni);
        const struct requester requester = {java_thread_stack(thread), thread,
                                            thread_registry.slots[i].tid};
        if (requester.stack.low < requester.stack.high)
            jp_buffer_append(&search.threads, &requester, sizeof(requester));
    }
    JP_SORT(search.threads, struct requester, compare_stacks);
    if (search.threads.size > 0)
        libjvm_scan(libjvm, 0, take_if_operation, &search);
    jp_buffer_free(&search.threads);
    return search.tid;
}

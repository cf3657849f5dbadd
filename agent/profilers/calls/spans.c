#include "profilers/calls/spans.h"

#include "jvm/class_names.h"
#include "jvmpulse/intern.h"
#include "profilers/methods/selection.h"
#include "support/cost.h"
#include "support/status.h"

#include <stdio.h>

/* By key, then by start, and the outer of two calls that start together first. */
static struct jp_buffer spans;
static int64_t last_taken_ns;

/* The timed methods as frames name them. A family is its number here, plus one. */
static struct jp_intern frames;
static uint16_t families[TALLY_MAX_METHODS];      /* By method. */
static uint16_t first_methods[TALLY_MAX_METHODS]; /* By number. */
static uint32_t methods_known;

static void learn_new_methods(void)
{
    for (; methods_known < selection_count(); methods_known++) {
        const struct method_family *method = selection_method(methods_known)->family;
        char text[CLASS_NAME_SIZE];
        char class[CLASS_NAME_SIZE];
        (void)snprintf(text, sizeof(text), "L%s;", method->class_name);
        for (char *dot = text; (dot = strchr(dot, '.'));)
            *dot = '/';
        class_name(text, class);
        (void)snprintf(text, sizeof(text), "%s", method->name);
        drop_generated_method_parts(text);

        JP_AUTO_BUFFER struct jp_buffer frame = {0};
        jp_buffer_put_utf8(&frame, class, strlen(class));
        jp_buffer_puts(&frame, ".");
        jp_buffer_put_utf8(&frame, text, strlen(text));
        const uint32_t known = frames.count;
        const uint32_t number = frame.failed ? 0 : jp_intern(&frames, frame.data, frame.size);
        if (frame.failed || frames.failed)
            continue;
        families[methods_known] = (uint16_t)(number + 1);
        if (number == known) {
            first_methods[number] = (uint16_t)methods_known;
            cost_add_memory((int64_t)frame.size);
        }
    }
}

uint32_t family_of_frame(const char *name, size_t size)
{
    uint32_t number;
    return frames.count > 0 && jp_intern_find(&frames, name, size, &number) ? number + 1 : 0;
}

void family_put_name(uint32_t family, struct jp_buffer *out)
{
    const struct method_family *method = selection_method(first_methods[family - 1])->family;
    jp_buffer_printf(out, "%s.%s", method->class_name, method->name);
}

static struct span span_of(const struct ended_call *call)
{
    const struct span_key key = call->request
                                    ? (struct span_key){(int64_t)call->request, 0}
                                    : (struct span_key){call->java_id, families[call->method]};
    return (struct span){key, call->start_ns, call->end_ns, call->endpoint, .slow = SPAN_NOT_SLOW};
}

static int compare_keys(struct span_key a, struct span_key b)
{
    return a.family != b.family ? JP_COMPARE(a.family, b.family) : JP_COMPARE(a.owner, b.owner);
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    const int order = compare_keys(a->key, b->key);
    if (order != 0)
        return order;
    return a->start_ns != b->start_ns ? JP_COMPARE(a->start_ns, b->start_ns)
                                      : JP_COMPARE(b->end_ns, a->end_ns);
}

/* Goes outwards from `span` to the first call that lasts until `nanos`. */
static const struct span *lasting_until(const struct span *span, int64_t nanos)
{
    while (span && span->end_ns < nanos)
        span = span_around(span);
    return span;
}

static void link_nested(void)
{
    struct span *all = JP_ITEMS(spans, struct span);
    for (size_t i = 0; i < JP_LENGTH(spans, struct span); i++) {
        const bool follows_own = i > 0 && compare_keys(all[i - 1].key, all[i].key) == 0;
        const struct span *around = follows_own ? lasting_until(&all[i - 1], all[i].end_ns) : NULL;
        all[i].enclosing = around ? (uint32_t)(&all[i] - around) : 0;
    }
}

void spans_renew(const struct ended_call *calls, size_t count, int64_t taken_ns)
{
    last_taken_ns = taken_ns;
    learn_new_methods();
    struct jp_buffer next = {0};
    for (size_t i = 0; i < JP_LENGTH(spans, struct span); i++) {
        struct span span = JP_ITEMS(spans, struct span)[i];
        if (span.is_old)
            continue;
        span.is_old = true;
        span.slow = SPAN_NOT_SLOW;
        jp_buffer_append(&next, &span, sizeof(span));
    }
    for (size_t i = 0; i < count; i++) {
        const struct span span = span_of(&calls[i]);
        if (calls[i].request || span.key.family)
            jp_buffer_append(&next, &span, sizeof(span));
    }
    if (next.failed)
        status_dropped("sampledCalls", count);
    cost_add_memory((int64_t)next.size - (int64_t)spans.size);
    jp_buffer_free(&spans);
    spans = next;
    JP_SORT(spans, struct span, compare_spans);
    link_nested();
}

int64_t spans_taken_ns(void)
{
    return last_taken_ns;
}

int64_t spans_first_timed_start_ns(void)
{
    const struct span *all = JP_ITEMS(spans, struct span);
    int64_t first = INT64_MAX;
    for (size_t i = 0; i < JP_LENGTH(spans, struct span); i++)
        if (all[i].key.family && !all[i].is_old)
            first = JP_MIN(first, all[i].start_ns);
    return first;
}

/* The last span that is not after `wanted`, if it has the same key. */
static struct span *last_up_to(const struct span *wanted)
{
    struct span *all = JP_ITEMS(spans, struct span);
    size_t low = 0;
    for (size_t high = JP_LENGTH(spans, struct span); low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_spans(&all[middle], wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && compare_keys(all[low - 1].key, wanted->key) == 0 ? &all[low - 1] : NULL;
}

const struct span *span_at(struct span_key key, int64_t nanos)
{
    const struct span *last =
        last_up_to(&(struct span){key, key.family ? nanos : INT64_MAX, .end_ns = INT64_MIN});
    return key.family ? lasting_until(last, nanos) : last;
}

void spans_mark_slow(const struct ended_call *call, int32_t index)
{
    const struct span wanted = span_of(call);
    struct span *found = last_up_to(&wanted);
    if (found && compare_spans(found, &wanted) == 0)
        found->slow = index;
}

/*
 * A sample goes into its own window's profile at once. Here it also makes a claim on each call that
 * it may lie in: on its request, and on each timed method that is on its stack. A claim is settled
 * by the window in which that call ends, when the call's duration is known. Until then it is
 * carried from window to window, with its stack, by name.
 */
#include "profilers/calls/matching.h"

#include "jvmpulse/model/calls.h"
#include "profilers/calls/spans.h"
#include "sampling/requests.h"
#include "support/cost.h"
#include "support/status.h"

#include <inttypes.h>
#include <stdio.h>

/* Equal ones add up while they are carried. The fields leave no padding between them. */
struct claim {
    int64_t owner;
    /*
     * For a timed method, a time at which the sample's call was under way. Samples share one only
     * if they lie in the same call: those from before the window's calls were taken.
     */
    int64_t open_ns;
    uint32_t family;
    uint32_t node;
    uint32_t label_set;
    uint32_t unused;

    int64_t nanos;
    struct jp_totals totals;
};

struct carried {
    struct jp_block stacks;
    struct jp_intern claims; /* Newest first. */
    int64_t bytes;
};

/*
 * Claims on timed methods that found no room. Many a claim is never settled: its sample fell just
 * outside a call's two clock readings, or the method is no longer timed, or never returns. So these
 * count as lost only when a call ends that is old enough to have had one.
 */
struct evicted {
    uint64_t samples;
    int64_t latest_ns;
};

static struct carried carried[JP_KIND_COUNT];
static struct evicted evicted[JP_KIND_COUNT];
static int64_t max_carried_bytes;
static struct jp_block *slow_block;

void matching_collect_slow(struct jp_block *block)
{
    slow_block = block;
}

static void drop(struct carried *kept)
{
    jp_block_free(&kept->stacks);
    jp_intern_free(&kept->claims);
    cost_add_memory(-kept->bytes);
    *kept = (struct carried){0};
}

void matching_limit(int64_t bytes)
{
    max_carried_bytes = bytes;
    for (size_t kind = 0; bytes == 0 && kind < JP_KIND_COUNT; kind++) {
        drop(&carried[kind]);
        evicted[kind] = (struct evicted){0};
    }
}

/* Deals with the claims whose stacks lie in one block. */
struct pass {
    const struct jp_block *from;
    struct jp_stack_copier by_duration;
    struct jp_stack_copier slow; /* Its `to` may be NULL. */
    struct jp_stack_copier carry;
    struct carried *next;
    struct evicted *evicted;
    struct jp_buffer labels;
    uint64_t lost;
};

static void end_pass(struct pass *pass)
{
    jp_stack_copier_free(&pass->by_duration);
    jp_stack_copier_free(&pass->slow);
    jp_stack_copier_free(&pass->carry);
    jp_buffer_free(&pass->labels);
    status_dropped("callSamples", pass->lost);
}

static struct pass begin_pass(const struct jp_block *from, struct jp_block *by_duration,
                              struct jp_block *slow, struct carried *next, enum jp_kind_id kind)
{
    return (struct pass){.from = from,
                         .by_duration = {from, by_duration, .keeps_lines = true},
                         .slow = {from, slow, .keeps_lines = false},
                         .carry = {from, &next->stacks, .keeps_lines = true},
                         .next = next,
                         .evicted = &evicted[kind]};
}

/* Starts a label set with the sample's own. The call's endpoint outranks the one known then. */
static void begin_labels(struct pass *pass, const struct claim *claim, const struct span *span)
{
    const char *endpoint = endpoint_name(span->endpoint);
    struct jp_labels own = jp_block_labels(pass->from, claim->label_set);
    pass->labels.size = 0;
    for (struct jp_label label; jp_labels_next(&own, &label);)
        if (!endpoint || strcmp(label.key, JP_LABEL_ENDPOINT) != 0)
            jp_labels_put(&pass->labels, label.key, label.value);
    if (endpoint)
        jp_labels_put(&pass->labels, JP_LABEL_ENDPOINT, endpoint);
}

static void put_number(struct jp_buffer *labels, const char *key, int64_t number)
{
    char text[24];
    (void)snprintf(text, sizeof(text), "%" PRId64, number);
    jp_labels_put(labels, key, text);
}

static void add_with_labels(struct pass *pass, struct jp_stack_copier *copier,
                            const struct claim *claim)
{
    copier->to->label_sets.failed |= pass->labels.failed;
    const uint32_t node = jp_copy_stack(copier, claim->node);
    const uint32_t labels = jp_block_add_label_set(copier->to, jp_labels_in(&pass->labels));
    jp_block_add_sample(
        copier->to, (struct jp_sample){node, labels, claim->totals.weight, claim->totals.count});
}

/* In a recursion each listed call shows the sample, but the profile has it once, for the outermost.
 */
static void settle(struct pass *pass, const struct claim *claim, const struct span *span)
{
    for (;; span = span_around(span)) {
        if (pass->slow.to && span->slow != SPAN_NOT_SLOW) {
            begin_labels(pass, claim, span);
            put_number(&pass->labels, JP_LABEL_SLOW_CALL, span->slow);
            add_with_labels(pass, &pass->slow, claim);
        }
        if (!span_around(span))
            break;
    }
    begin_labels(pass, claim, span);
    if (claim->family) {
        JP_AUTO_BUFFER struct jp_buffer name = {0};
        family_put_name(claim->family, &name);
        pass->labels.failed |= name.failed;
        jp_labels_put(&pass->labels, JP_LABEL_CALL, name.failed ? "" : name.data);
    }
    put_number(&pass->labels, JP_LABEL_DURATION, jp_duration_floor(span->end_ns - span->start_ns));
    add_with_labels(pass, &pass->by_duration, claim);
}

static int64_t bytes_of(const struct carried *kept)
{
    return (int64_t)(jp_intern_bytes(&kept->claims) + jp_intern_bytes(&kept->stacks.nodes) +
                     jp_intern_bytes(&kept->stacks.frames) +
                     jp_intern_bytes(&kept->stacks.label_sets));
}

static void carry(struct pass *pass, struct claim claim)
{
    struct carried *next = pass->next;
    if (bytes_of(next) >= max_carried_bytes) {
        if (claim.family) {
            pass->evicted->samples += claim.totals.count;
            pass->evicted->latest_ns = JP_MAX(pass->evicted->latest_ns, claim.nanos);
        } else {
            pass->lost += claim.totals.count;
        }
        return;
    }
    claim.node = jp_copy_stack(&pass->carry, claim.node);
    claim.label_set =
        jp_block_add_label_set(&next->stacks, jp_block_labels(pass->from, claim.label_set));
    const uint32_t number = jp_intern(&next->claims, &claim, next->claims.key_size);
    if (next->claims.failed || jp_block_failed(&next->stacks)) {
        pass->lost += claim.totals.count;
        return;
    }
    struct claim *sum = jp_intern_entry(&next->claims, number);
    sum->nanos = JP_MAX(sum->nanos, claim.nanos);
    jp_totals_add(&sum->totals,
                  &(struct jp_sample){.weight = claim.totals.weight, .count = claim.totals.count});
}

static void settle_or_carry(struct pass *pass, const struct claim *claim)
{
    const struct span *span = span_at((struct span_key){claim->owner, claim->family}, claim->nanos);
    if (span)
        settle(pass, claim, span);
    else
        carry(pass, *claim);
}

/* For each node: its timed method, unless that is further out too; and the next such node outwards.
 */
struct timed_node {
    uint32_t family;
    uint32_t outer;
};

static uint32_t innermost_timed(const struct timed_node *nodes, uint32_t node)
{
    return nodes[node].family ? node : nodes[node].outer;
}

static struct timed_node *find_timed_nodes(const struct jp_block *block)
{
    struct timed_node *nodes = calloc(block->nodes.count, sizeof(*nodes));
    JP_AUTO_FREE uint32_t *families = calloc(block->frames.count + 1, sizeof(*families));
    if (!nodes || !families) {
        free(nodes);
        return NULL;
    }
    for (uint32_t i = 0; i < block->frames.count; i++)
        if (jp_block_frame_type(block, i) == JP_FRAME_JAVA)
            families[i] =
                family_of_frame(jp_block_frame_name(block, i), jp_block_frame_size(block, i));
    for (uint32_t i = 1; i < block->nodes.count; i++) {
        const struct jp_node *node = jp_block_node(block, i);
        nodes[i] = (struct timed_node){families[node->frame], innermost_timed(nodes, node->parent)};
        for (uint32_t at = nodes[i].outer; at && nodes[i].family; at = nodes[at].outer)
            if (nodes[at].family == nodes[i].family)
                nodes[i].family = 0;
    }
    return nodes;
}

static void match_new(struct pass *pass, const struct call_sample *samples, size_t count)
{
    JP_AUTO_FREE struct timed_node *timed = NULL;
    for (const struct call_sample *it = samples; it < samples + count; it++) {
        const struct origin *origin = &it->origin;
        struct claim claim = {.owner = (int64_t)origin->request,
                              .node = it->sample.node,
                              .label_set = it->sample.label_set,
                              .nanos = origin->nanos,
                              .totals = {it->sample.weight << origin->halvings, it->sample.count}};
        if (origin->request)
            settle_or_carry(pass, &claim);
        if (!origin->nanos)
            continue;
        if (!timed && !(timed = find_timed_nodes(pass->from))) {
            pass->lost += claim.totals.count;
            continue;
        }
        claim.owner = origin->java_id;
        claim.open_ns = JP_MAX(origin->nanos, spans_taken_ns());
        for (uint32_t at = innermost_timed(timed, claim.node); at; at = timed[at].outer) {
            claim.family = timed[at].family;
            settle_or_carry(pass, &claim);
        }
    }
}

static void match(enum jp_kind_id kind, const struct jp_block *block,
                  const struct call_sample *samples, size_t count, struct record_sink *sink)
{
    if (evicted[kind].samples > 0 && spans_first_timed_start_ns() <= evicted[kind].latest_ns) {
        status_dropped("callSamples", evicted[kind].samples);
        evicted[kind].samples = 0;
    }
    struct carried *former = &carried[kind];
    if (count == 0 && former->claims.count == 0)
        return;
    char name[64];
    (void)snprintf(name, sizeof(name), JP_CALLS_PREFIX "%s", block->kind.name);
    JP_AUTO_BLOCK struct jp_block by_duration;
    jp_block_init(&by_duration, &(struct jp_kind){.name = name, .unit = block->kind.unit});
    by_duration.start_millis = block->start_millis;
    by_duration.end_millis = block->end_millis;
    by_duration.period = block->period;
    struct jp_block *slow = kind == JP_KIND_WALL ? slow_block : NULL;
    struct carried next = {
        .claims = {.key_size = offsetof(struct claim, nanos), .entry_size = sizeof(struct claim)}};
    jp_block_init(&next.stacks, &block->kind);

    /* The newest come first, so calls that never end are the ones to lose their samples. */
    struct pass pass = begin_pass(block, &by_duration, slow, &next, kind);
    match_new(&pass, samples, count);
    end_pass(&pass);
    pass = begin_pass(&former->stacks, &by_duration, slow, &next, kind);
    for (uint32_t i = 0; i < former->claims.count; i++)
        settle_or_carry(&pass, jp_intern_entry(&former->claims, i));
    end_pass(&pass);

    drop(former);
    *former = next;
    former->bytes = bytes_of(former);
    cost_add_memory(former->bytes);
    if (former->claims.failed || jp_block_failed(&former->stacks))
        drop(former);
    if (by_duration.samples.count > 0 || jp_block_failed(&by_duration))
        sink->emit(sink,
                   (struct record){"Profile", jp_block_failed(&by_duration) ? NULL : json_object(),
                                   &by_duration, .only_as_json = true});
}

static uint32_t endpoint_of(const struct origin *origin)
{
    const struct span *span = span_at((struct span_key){(int64_t)origin->request, 0}, 0);
    if (span)
        return span->endpoint;
    const struct request_binding now = request_of_thread(origin->java_id);
    return now.request == origin->request ? now.endpoint : origin->endpoint;
}

const struct call_matcher span_matcher = {endpoint_of, match};

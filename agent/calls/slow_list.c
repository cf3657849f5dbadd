#include "calls/slow_list.h"

#include <pthread.h>

/* What is moved about as calls come. The calls themselves stay where they are. */
struct place {
    int64_t nanos;
    uint16_t name;         /* Its tally's id. */
    uint16_t rank_in_name; /* How many slower calls have that name. */
    uint16_t call;         /* An index of `calls`. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Slowest first. Those from `count` to `calls_used` hold the indexes that are free again. */
static struct place places[SLOW_MAX + 1];
static struct slow_call calls[SLOW_MAX + 1];
static size_t count;
static size_t calls_used;

/* A call can get in only if it is longer than one of these two. They are written under the lock. */
static _Atomic int64_t overall_bar;
static _Atomic int64_t name_bars[TALLY_IDS];
static _Atomic int64_t longest_omitted;

static void note_omitted(int64_t nanos)
{
    int64_t known = longest_omitted;
    while (known < nanos && !atomic_compare_exchange_weak(&longest_omitted, &known, nanos)) {
    }
}

bool slow_list_wants(const struct ended_call *call)
{
    const int64_t nanos = call->end_ns - call->start_ns;
    if (nanos < SLOW_LEAST_NS)
        return false;
    if (nanos > overall_bar || nanos > name_bars[call_tally_id(call)])
        return true;
    note_omitted(nanos);
    return false;
}

static void omit(size_t index)
{
    const struct place gone = places[index];
    note_omitted(gone.nanos);
    name_bars[gone.name] = JP_MAX(name_bars[gone.name], gone.nanos);
    memmove(&places[index], &places[index + 1], (--count - index) * sizeof(*places));
    places[count] = gone;
}

static void insert(const struct slow_call *slow)
{
    struct place added = {.nanos = slow->call.end_ns - slow->call.start_ns,
                          .name = (uint16_t)call_tally_id(&slow->call),
                          .call = count < calls_used ? places[count].call : (uint16_t)calls_used++};
    calls[added.call] = *slow;
    size_t at = count++;
    for (; at > 0 && places[at - 1].nanos < added.nanos; at--) {
        places[at] = places[at - 1];
        places[at].rank_in_name += places[at].name == added.name;
    }
    for (size_t i = 0; i < at; i++)
        added.rank_in_name += places[i].name == added.name;
    places[at] = added;
}

void slow_list_add(const struct slow_call *call)
{
    pthread_mutex_lock(&lock);
    insert(call);
    for (size_t i = count; i-- > SLOW_OVERALL;)
        if (places[i].rank_in_name >= SLOW_PER_NAME)
            omit(i);
    if (count > SLOW_MAX)
        omit(SLOW_MAX);
    if (count >= SLOW_OVERALL)
        overall_bar = places[SLOW_OVERALL - 1].nanos;
    pthread_mutex_unlock(&lock);
}

void slow_list_take(struct slow_list *out)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++)
        out->calls[i] = calls[places[i].call];
    out->count = count;
    out->longest_omitted_ns = atomic_exchange(&longest_omitted, 0);
    /* Only what is set is written, which leaves the other pages untouched. */
    for (size_t i = 0; out->longest_omitted_ns && i < TALLY_IDS; i++)
        if (name_bars[i])
            name_bars[i] = 0;
    overall_bar = 0;
    count = 0;
    pthread_mutex_unlock(&lock);
}

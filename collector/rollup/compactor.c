/* Decides which slots are built, and when. */
#include "rollup/compactor.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/intern.h"
#include "rollup/build.h"

#include <errno.h>
#include <pthread.h>

/* A minute's last windows end with it, and their batches take a moment to arrive. */
#define SETTLE_MILLIS 3000
/* How long a slot must be unchanged before it is built. */
#define QUIET_MILLIS 1000
/*
 * The same before a longer slot is built again. It is more than the agents' default interval, so
 * that a host whose clock is far behind does not have a day built again for each of its batches.
 */
#define QUIET_AGAIN_MILLIS 12000
#define RETRY_MILLIS 30000
/* A step builds several slots only within these. The second is for each minute of a slot's span. */
#define STEP_SLOTS 240
#define STEP_CHANGES 4000

/* A slot that is behind. */
struct watch {
    int64_t start_millis;
    int64_t level;
    int64_t changes;
    int64_t due_millis; /* On the monotonic clock. */
    bool has_failed;    /* It is then built alone, so that it holds up no other. */
};

#define WATCH_TABLE                                                  \
    ((struct jp_intern){.key_size = offsetof(struct watch, changes), \
                        .entry_size = sizeof(struct watch)})

struct compactor {
    struct source *source;
    /* A step takes `turn` and lets it go again, so that one who waits to pause it comes first. */
    pthread_mutex_t turn;
    pthread_mutex_t lock;
    struct jp_intern watches;
};

struct compactor *compactor_create(struct source *source)
{
    struct compactor *compactor = calloc(1, sizeof(*compactor));
    if (compactor)
        *compactor = (struct compactor){source, PTHREAD_MUTEX_INITIALIZER,
                                        PTHREAD_MUTEX_INITIALIZER, WATCH_TABLE};
    return compactor;
}

void compactor_destroy(struct compactor *compactor)
{
    if (compactor)
        jp_intern_free(&compactor->watches);
    free(compactor);
}

void compactor_pause(struct compactor *compactor)
{
    pthread_mutex_lock(&compactor->turn);
    pthread_mutex_lock(&compactor->lock);
    pthread_mutex_unlock(&compactor->turn);
}

void compactor_resume(struct compactor *compactor)
{
    pthread_mutex_unlock(&compactor->lock);
}

static int64_t monotonic_millis(void)
{
    return jp_monotonic_nanos() / JP_NANOS_PER_MILLI;
}

static struct watch *find_watch(const struct jp_intern *watches, const struct slot *slot)
{
    const struct watch key = {.start_millis = slot->start_millis, .level = slot->level};
    uint32_t number;
    return jp_intern_find(watches, &key, watches->key_size, &number)
               ? jp_intern_entry(watches, number)
               : NULL;
}

static bool has_current_parts(const struct survey *survey, const struct slot *slot)
{
    if (slot->level == 0)
        return true;
    int64_t changes = 0;
    const int64_t end = slot->start_millis + slot_span(slot->level);
    for (int64_t start = slot->start_millis; start < end; start += slot_span(slot->level - 1)) {
        const struct slot *part = survey_slot(survey, slot->level - 1, start);
        changes += part ? part->changes : 0;
    }
    return changes == slot->changes;
}

/* Watches the slots that are behind, and lists by level those that can be built now. */
static int find_due(struct compactor *compactor, const struct survey *survey,
                    struct jp_buffer due[ROLLUP_LEVELS])
{
    const int64_t now = monotonic_millis();
    const int64_t epoch = jp_epoch_millis();
    struct jp_intern watches = WATCH_TABLE;
    bool failed = false;
    for (int level = 0; level < ROLLUP_LEVELS; level++) {
        struct slot slot;
        for (size_t at = 0; survey_next(survey, level, &at, &slot);) {
            if (!survey_is_behind(survey, &slot, epoch))
                continue;
            const bool is_again = level > 0 && survey_slot(survey, level, slot.start_millis);
            struct watch watch = {slot.start_millis, level, slot.changes,
                                  now + (is_again ? QUIET_AGAIN_MILLIS : QUIET_MILLIS), false};
            const struct watch *known = find_watch(&compactor->watches, &slot);
            watch = known && (known->changes == slot.changes) ? *known : watch;
            const uint32_t number = jp_intern(&watches, &watch, watches.key_size);
            if (!watches.failed)
                *(struct watch *)jp_intern_entry(&watches, number) = watch;
            if (watch.due_millis <= now &&
                slot.start_millis + slot_span(level) <= epoch - SETTLE_MILLIS &&
                has_current_parts(survey, &slot))
                jp_buffer_append(&due[level], &slot, sizeof(slot));
        }
        failed |= due[level].failed;
    }
    jp_intern_free(&compactor->watches);
    compactor->watches = watches;
    return failed || watches.failed ? -ENOMEM : 0;
}

/* Builds the newest of the slots, which views ask for most. Returns as compactor_step() does. */
static int build_newest(struct compactor *compactor, const struct survey *survey,
                        struct jp_buffer *due, int place, int peers, struct jp_error *error)
{
    struct slot *slots = JP_ITEMS(*due, struct slot);
    const size_t end = JP_LENGTH(*due, struct slot);
    size_t first = end; /* The chosen slots gather at the end. */
    int64_t changes = 0;
    for (size_t i = end; i-- > 0 && end - first < STEP_SLOTS;) {
        const int64_t span = slot_span(slots[i].level);
        if (slots[i].start_millis / span % peers != place)
            continue;
        const bool has_failed = find_watch(&compactor->watches, &slots[i])->has_failed;
        changes += slots[i].changes / (span / ROLLUP_MINUTE_MILLIS);
        if (first < end && (has_failed || changes > STEP_CHANGES))
            break;
        slots[--first] = slots[i];
        if (has_failed)
            break;
    }
    if (first == end)
        return 0;
    const int result = build_slots(compactor->source, survey, slots + first, end - first, error);
    for (size_t i = first; result != 0 && i < end; i++) {
        struct watch *watch = find_watch(&compactor->watches, &slots[i]);
        watch->due_millis = monotonic_millis() + (watch->has_failed ? RETRY_MILLIS : QUIET_MILLIS);
        watch->has_failed = true;
    }
    return result == 0 ? 1 : result;
}

static int take_step(struct compactor *compactor, struct jp_error *error)
{
    struct source *source = compactor->source;
    int place = 0;
    int peers = 1;
    int result = source->rollups->peers ? source->rollups->peers(source, &place, &peers, error) : 0;
    AUTO_SURVEY struct survey survey = {0};
    if (result == 0)
        result = survey_take(source, 0, jp_epoch_millis(), &survey, error);
    struct jp_buffer due[ROLLUP_LEVELS] = {0};
    if (result == 0 && find_due(compactor, &survey, due) != 0)
        result = jp_fail(error, -ENOMEM, "out of memory");
    for (int level = ROLLUP_LEVELS - 1; level >= 0; level--) {
        if (result == 0)
            result = build_newest(compactor, &survey, &due[level], place, peers, error);
        jp_buffer_free(&due[level]);
    }
    return result;
}

int compactor_step(struct compactor *compactor, struct jp_error *error)
{
    compactor_pause(compactor);
    const int result = take_step(compactor, error);
    compactor_resume(compactor);
    return result;
}

int compactor_build(struct compactor *compactor, int level, int64_t start_millis,
                    struct jp_error *error)
{
    const int64_t end = start_millis + slot_span(level);
    AUTO_SURVEY struct survey survey = {0};
    int result = 0;
    for (int part = 0; result == 0 && part <= level; part++) {
        result = survey_take(compactor->source, start_millis, end, &survey, error);
        struct slot slot;
        for (size_t at = 0; result == 0 && survey_next(&survey, part, &at, &slot);) {
            if (slot.start_millis >= start_millis && slot.start_millis < end &&
                survey_is_behind(&survey, &slot, jp_epoch_millis()) &&
                has_current_parts(&survey, &slot))
                result = build_slots(compactor->source, &survey, &slot, 1, error);
        }
    }
    return result;
}

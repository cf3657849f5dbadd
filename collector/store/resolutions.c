#include "resolutions.h"

#include "jvmpulse/clock.h"
#include "rollup/survey.h"
#include "store.h"

/* Whether a slot of that level or above is sealed there. Finer data is then only what came late. */
static bool is_sealed(const struct survey *survey, int level, int64_t millis)
{
    for (; level < ROLLUP_LEVELS; level++) {
        const struct slot *slot = survey_slot(survey, level, millis - (millis % slot_span(level)));
        if (slot && slot->has_sealed)
            return true;
    }
    return false;
}

static void add_minute(const struct survey *survey, const struct minute *minute, struct reach *raw)
{
    const int64_t start = minute->start_millis;
    const int64_t latest_millis = JP_MAX(minute->oldest_millis, start + ROLLUP_MINUTE_MILLIS);
    const bool is_kept =
        survey->has_bytes ? minute->bytes > 0 : latest_millis >= survey->oldest_millis;
    raw->bytes += minute->bytes;
    if (raw->from_millis < 0 && is_kept && !is_sealed(survey, 0, start))
        raw->from_millis = start;
}

static void add_slot(const struct survey *survey, const struct slot *slot, struct reach *level)
{
    const int64_t start = slot->start_millis;
    const bool is_kept =
        slot->oldest_millis >= survey->oldest_millis && (!survey->has_bytes || slot->bytes > 0);
    level->bytes += slot->bytes;
    if (level->from_millis >= 0 || !is_kept || is_sealed(survey, slot->level + 1, start))
        return;
    const struct minute sum = survey_sum(survey, start, start + level->span_millis);
    level->from_millis = sum.changes > 0 ? sum.start_millis : -1;
}

int resolutions_survey(struct store *store, struct resolutions *out, struct jp_error *error)
{
    struct source *source = NULL;
    AUTO_SURVEY struct survey survey = {0};
    int result = store_open_source(store, &source, error);
    if (result == 0)
        result = survey_take(source, 0, INT64_MAX, &survey, error);
    store_close_source(store, source);
    if (result != 0)
        return result;

    out->items[0] = (struct reach){"raw", 0, -1, 0};
    for (int i = 0; i < ROLLUP_LEVELS; i++)
        out->items[i + 1] = (struct reach){rollup_levels[i].name, slot_span(i), -1, 0};
    for (size_t i = 0; i < JP_LENGTH(survey.minutes, struct minute); i++)
        add_minute(&survey, &JP_ITEMS(survey.minutes, struct minute)[i], &out->items[0]);
    for (size_t i = 0; i < JP_LENGTH(survey.slots, struct slot); i++) {
        const struct slot *slot = &JP_ITEMS(survey.slots, struct slot)[i];
        add_slot(&survey, slot, &out->items[slot->level + 1]);
    }
    for (size_t i = 0; i < JP_COUNT(out->items) && (!survey.has_bytes || survey.is_incomplete); i++)
        out->items[i].bytes = -1;
    out->backlog_slots = survey_backlog(&survey, jp_epoch_millis());
    return 0;
}

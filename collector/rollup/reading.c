#include "rollup/reading.h"

#include "rollup/figures.h"

int64_t reading_span(const struct jp_record *record)
{
    return record->is_rollup
               ? jp_field_integer(json_object_get(record->json, ROLLUP_FIELD), "spanMillis")
               : 0;
}

int64_t reading_step(const struct reading *reading, const struct jp_record *record)
{
    return JP_MAX(JP_MAX(reading->step_millis, reading_span(record)), ROLLUP_MINUTE_MILLIS);
}

#include "sampling/samples.h"

#include "support/chance.h"

/* With the default `memory`, a batch is about 2,000 samples of five nodes each. */
#define NODES_PER_BATCH_PLACE 96
#define WHOLE_BATCHES 4
#define MAX_HALVINGS 24

struct sample_tables sample_tables;

/*
 * Samples of different calls cannot add up in the table, so a window has room for only so many.
 * Past that, a light sample keeps its call by chance, and then stands there for those that did
 * not. The weight below which this happens doubles with each further batch that is kept.
 */
static struct origin thin_calls(enum jp_kind_id kind, const struct sample *sample)
{
    static _Atomic uint64_t draws;
    struct origin origin = sample->origin;
    const uint32_t batch = sample_tables.tables[kind].capacity / NODES_PER_BATCH_PLACE + 1;
    const uint32_t batches = sample_tables.call_samples[kind] / batch;
    if (batches >= WHOLE_BATCHES) {
        const uint64_t period = (uint64_t)samples_period(kind);
        const uint64_t usual = period ? period : (uint64_t)jp_kinds[kind].typical_weight / 16 + 1;
        const uint64_t times = UINT64_C(2) << JP_MIN(batches - WHOLE_BATCHES, MAX_HALVINGS - 1);
        while (times >> origin.halvings > sample->weight / usual && times >> origin.halvings > 1)
            origin.halvings++;
        if (chance_draw(&draws) * (double)(UINT64_C(1) << origin.halvings) >= 1)
            return origin_without_call(origin);
    }
    sample_tables.call_samples[kind]++;
    return origin_mark(origin);
}

void sample_record(enum jp_kind_id kind, const struct sample *sample)
{
    struct sample kept = *sample;
    if (sample->origin.java_id)
        kept.origin = jp_kinds[kind].is_level ? origin_without_call(sample->origin)
                                              : thin_calls(kind, sample);
    table_add(&sample_tables.tables[kind], &kept);
}

int64_t samples_period(enum jp_kind_id kind)
{
    return sample_tables.periods[kind];
}

uint32_t samples_depth(void)
{
    return sample_tables.depth;
}

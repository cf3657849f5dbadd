#include "sampling/samples.h"

/* With the default `memory`, a batch is about 2,000 samples of five nodes each. */
#define NODES_PER_BATCH_PLACE 96
#define WHOLE_BATCHES 4
#define MAX_DOUBLINGS 20

struct sample_tables sample_tables;

/*
 * Samples of different calls cannot add up in the table, so a window has room for only so many.
 * Past that they are thinned, below a weight that doubles with each further batch that is kept.
 */
static struct origin thin_calls(enum jp_kind_id kind, const struct sample *sample)
{
    const uint32_t batch = sample_tables.tables[kind].capacity / NODES_PER_BATCH_PLACE + 1;
    const uint32_t batches = sample_tables.call_samples[kind] / batch;
    const uint64_t period = (uint64_t)samples_period(kind);
    const uint64_t usual = period ? period : (uint64_t)jp_kinds[kind].typical_weight / 16 + 1;
    const uint64_t least =
        batches < WHOLE_BATCHES ? 0 : usual << JP_MIN(batches - WHOLE_BATCHES + 1, MAX_DOUBLINGS);
    const struct origin origin = origin_thin(sample->origin, sample->weight, least);
    if (origin.java_id)
        sample_tables.call_samples[kind]++;
    return origin;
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

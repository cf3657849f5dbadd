#include "sampling/samples.h"

struct sample_tables sample_tables;

void sample_record(enum jp_kind_id kind, const struct sample *sample)
{
    table_add(&sample_tables.tables[kind], sample);
}

int64_t samples_period(enum jp_kind_id kind)
{
    return sample_tables.periods[kind];
}

uint32_t samples_depth(void)
{
    return sample_tables.depth;
}

#include "ship/route.h"

#include <string.h>

enum {
    MAX_SHIFT_MILLIS = 60000
};

/* Stream 0 is for everything else. */
static unsigned stream_of(const struct jp_block *block)
{
    const struct jp_kind *kind = jp_kind_find(block->kind.name);
    return kind ? 1 + (unsigned)(kind - jp_kinds) : 0;
}

static void submit(struct encoder *encoder, const struct jp_buffer *body, struct batch batch)
{
    batch.body = body->data;
    batch.size = body->size;
    if (body->failed)
        count_lost_records(batch.records, batch.profiles);
    else
        outbox_submit(encoder->outbox, &batch);
}

void encoder_submit(struct encoder *encoder, const struct jp_buffer *body, size_t records)
{
    submit(encoder, body, (struct batch){.records = records});
}

void encoder_submit_part(struct encoder *encoder, const struct jp_buffer *body,
                         const struct jp_block *block)
{
    submit(encoder, body, (struct batch){.records = 1, .profiles = 1, .stream = stream_of(block)});
}

int64_t encoder_date_part(struct encoder *encoder, const struct jp_block *block)
{
    const int64_t start = block->start_millis;
    int64_t *last = &encoder->last_part_millis[stream_of(block)];
    const bool is_taken = *last >= start && *last - start < MAX_SHIFT_MILLIS;
    *last = is_taken ? *last + 1 : start;
    return *last;
}

bool route_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

#include "ship/encoder.h"

#include "jvmpulse/record.h"
#include "support/status.h"

#include <string.h>

enum {
    MAX_SHIFT_MILLIS = 60000
};

/* Stream 0 is for everything else. */
static unsigned stream_of(const json_t *profile)
{
    static const char *const kinds[] = {"cpu", "wall", "lock", "alloc", "live"};
    const char *kind = jp_field_text(profile, "kind");
    for (unsigned i = 0; kind && i < JP_COUNT(kinds); i++)
        if (strcmp(kinds[i], kind) == 0)
            return 1 + i;
    return 0;
}

static void submit(struct encoder *encoder, const struct jp_buffer *body, struct batch batch)
{
    batch.body = body->data;
    batch.size = body->size;
    if (body->failed) {
        status_dropped("profiles", batch.profiles);
        status_dropped("records", batch.records);
    } else {
        outbox_submit(encoder->outbox, &batch);
    }
}

void encoder_submit(struct encoder *encoder, const struct jp_buffer *body, size_t records)
{
    submit(encoder, body, (struct batch){.records = records});
}

void encoder_submit_part(struct encoder *encoder, const struct jp_buffer *body,
                         const json_t *profile)
{
    submit(encoder, body,
           (struct batch){.records = 1, .profiles = 1, .stream = stream_of(profile)});
}

int64_t encoder_date_part(struct encoder *encoder, const json_t *profile)
{
    const int64_t start = jp_field_integer(profile, "startMillis");
    int64_t *last = &encoder->last_part_millis[stream_of(profile)];
    const bool is_taken = *last >= start && *last - start < MAX_SHIFT_MILLIS;
    *last = is_taken ? *last + 1 : start;
    return *last;
}

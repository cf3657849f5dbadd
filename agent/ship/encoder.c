#include "ship/encoder.h"

#include "support/status.h"

void encoder_submit(struct encoder *encoder, const struct jp_buffer *body, size_t records,
                    bool are_profiles)
{
    const struct batch batch = {
        .body = body->data,
        .size = body->size,
        .records = records,
        .profiles = are_profiles ? records : 0,
    };
    if (body->failed) {
        status_dropped("profiles", batch.profiles);
        status_dropped("records", batch.records);
    } else {
        outbox_submit(encoder->outbox, &batch);
    }
}

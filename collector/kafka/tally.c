#include "tally.h"

#include "jvmpulse/clock.h"
#include "support/message.h"

#include <inttypes.h>
#include <stdarg.h>

#define LOG_PAUSE_NANOS (60 * JP_NANOS_PER_SECOND)

bool log_pace_allows(struct log_pace *pace)
{
    const int64_t now = jp_monotonic_nanos();
    int_least64_t next = pace->next_nanos;
    return now >= next &&
           atomic_compare_exchange_strong(&pace->next_nanos, &next, now + LOG_PAUSE_NANOS);
}

const char *kafka_loss_name(enum kafka_loss loss)
{
    static const char *const names[KAFKA_LOSS_COUNT] = {
        [KAFKA_LOSS_OUTBOX_FULL] = "outbox_full",
        [KAFKA_LOSS_OUTBOX_FAILED] = "outbox_failed",
        [KAFKA_LOSS_TOO_LARGE] = "too_large",
        [KAFKA_LOSS_NO_TOPIC] = "no_topic",
    };
    return names[loss];
}

void kafka_tally_lose(struct kafka_tally *tally, enum kafka_loss loss, uint64_t count,
                      const char *format, ...)
{
    if (count == 0)
        return;
    if (log_pace_allows(&tally->loss_pace[loss])) {
        char cause[768];
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(cause, sizeof(cause), format, arguments);
        va_end(arguments);
        print_message("Kafka misses records (%" PRIu64 " so far as %s): %s",
                      tally->lost[loss] + count, kafka_loss_name(loss), cause);
    }
    tally->lost[loss] += count;
}

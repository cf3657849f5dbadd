/* What became of the records bound for Kafka. Any thread may use a tally, which starts as {0}. */
#pragma once

#include "jvmpulse/util.h"

#include <stdatomic.h>
#include <stdbool.h>

enum kafka_loss {
    KAFKA_LOSS_OUTBOX_FULL,
    KAFKA_LOSS_OUTBOX_FAILED,
    KAFKA_LOSS_TOO_LARGE,
    KAFKA_LOSS_NO_TOPIC,
    KAFKA_LOSS_COUNT,
};

/* Keeps a lasting trouble from flooding the log. Starts as {0}. */
struct log_pace {
    atomic_int_least64_t next_nanos;
};

struct kafka_tally {
    atomic_uint_least64_t published;
    atomic_uint_least64_t errors;
    atomic_uint_least64_t lost[KAFKA_LOSS_COUNT];
    struct log_pace loss_pace[KAFKA_LOSS_COUNT];
    struct log_pace client_pace;
    atomic_uint_least64_t outbox_records;
    atomic_uint_least64_t outbox_bytes;
};

/* True once a minute at most. */
bool log_pace_allows(struct log_pace *pace);

/* The `reason` label of the metric. */
const char *kafka_loss_name(enum kafka_loss loss);
/* Counts lost records, and logs the cause. */
void kafka_tally_lose(struct kafka_tally *tally, enum kafka_loss loss, uint64_t count,
                      const char *format, ...) JP_PRINTF(4, 5);

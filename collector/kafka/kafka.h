/*
 * Publishes records to Kafka, at least once. Requests put them in the outbox (see tee.h), and
 * one thread carries them on from there, so that no request ever waits for a broker.
 */
#pragma once

#include "names.h"
#include "outbox.h"
#include "settings.h"
#include "tally.h"

#include <librdkafka/rdkafka.h>
#include <pthread.h>

/*
 * Carries one queue of the outbox to its topic, a load at a time. A load leaves the outbox once the
 * broker has confirmed each of its messages, or has refused one as too large. Starts as {0}, and
 * belongs to the thread that polls the producer.
 */
struct topic_publisher {
    char topic[KAFKA_MAX_TOPIC_LENGTH + 1];
    bool loaded;
    struct jp_buffer text;
    struct jp_buffer messages;
    size_t unconfirmed;
    size_t round_limit; /* Messages go out in rounds, each after the last one's reports. */
    size_t round_size;
    size_t under_way;
    bool round_too_large;
    int64_t resume_nanos;
    struct log_pace failure_pace;
};

struct kafka {
    struct kafka_settings settings;
    struct kafka_tally tally;
    struct process_names names;
    struct outbox *outbox;
    rd_kafka_t *producer;
    struct topic_publisher publishers[OUTBOX_MAX_QUEUES];
    pthread_t thread;
    atomic_bool stopping;
};

/* Gives NULL if the settings name no brokers. The new thread inherits the caller's signal mask. */
int kafka_start(const struct kafka_settings *settings, const char *data_folder, struct kafka **out,
                struct jp_error *error);
/* Publishes for a moment longer. What is left then stays in the outbox for the next start. */
void kafka_stop(struct kafka *kafka);

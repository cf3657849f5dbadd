/*
 * Carries one queue of the outbox to its topic, a load at a time. A load leaves the outbox once the
 * broker has confirmed each of its messages, or has refused one as too large.
 */
#pragma once

#include "outbox.h"
#include "settings.h"

#include <librdkafka/rdkafka.h>

struct kafka;

/* Starts as {0}. Belongs to the thread that polls the producer. */
struct lane {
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

/* Does what can be done without waiting. */
void lane_advance(struct lane *lane, int queue, struct kafka *kafka);
/* The producer's delivery callback. */
void lane_report(rd_kafka_t *producer, const rd_kafka_message_t *report, void *tally);
/* The producer must hold none of the lane's messages. */
void lane_unload(struct lane *lane);

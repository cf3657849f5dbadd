/* librdkafka's producer, set up from our defaults and the user's file. */
#pragma once

#include "settings.h"
#include "tally.h"

#include <librdkafka/rdkafka.h>

typedef void producer_report(rd_kafka_t *producer, const rd_kafka_message_t *message, void *tally);

/* Needs no broker to be up. rd_kafka_poll() calls `report` once for each message. */
int producer_create(const struct kafka_settings *settings, producer_report *report,
                    struct kafka_tally *tally, rd_kafka_t **out, struct jp_error *error);
/* Gives up the messages that are still under way. */
void producer_destroy(rd_kafka_t *producer);
